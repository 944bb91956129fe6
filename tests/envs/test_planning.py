import pytest

from hybrid_envs.minigrid.situations import GridSituation
from hybrid_envs.planning import ImpossibleError, check, solve, workable_plans

DOORKEY = GridSituation("go to the goal", locked=True, key="floor")
KEY, UNLOCK, GOAL = "pick up the key", "unlock the door", "go to the goal"


def test_a_plan_is_read_up_to_the_step_that_wins():
    assert check(DOORKEY, [KEY, UNLOCK, GOAL, KEY]) == [KEY, UNLOCK, GOAL]


@pytest.mark.parametrize(
    ("plan", "reason"),
    [
        ([UNLOCK, GOAL], "must pick up the key first"),
        ([KEY, GOAL], "must unlock the door first"),
        ([KEY, UNLOCK], "stops before"),
        ([KEY, "put down the key", KEY, UNLOCK, GOAL], "undoes"),
        (["dance"], "no such subgoal"),
    ],
)
def test_a_rejection_gives_its_reason(plan, reason):
    with pytest.raises(ImpossibleError, match=reason):
        check(DOORKEY, plan)


def test_the_agent_has_one_hand():
    situation = GridSituation("pick up the target", locked=True, key="hand", obstacle="door")
    drop, obstacle = "put down the key", ["pick up the obstacle", "put down the obstacle"]
    assert solve(situation) == [drop, *obstacle, KEY, UNLOCK, drop, "pick up the target"]


def test_the_solver_finds_the_shortest_of_all_workable_plans():
    situation = GridSituation("pick up the target", True, True, "box", "door")
    plans = workable_plans(situation)
    assert len(plans) > 1 and all(check(situation, plan) == plan for plan in plans)
    assert solve(situation) == min(plans, key=len)


def test_a_task_that_cannot_be_finished_says_so():
    with pytest.raises(ImpossibleError, match="no plan finishes 'go to the goal'"):
        solve(GridSituation("go to the goal", locked=True))
