import pytest

from hybrid_envs.planning import ImpossibleError
from hybrid_envs.subgoals import Subgoal, Wording
from hybrid_jax.authoring.grounding import carry_out, ground
from hybrid_jax.tasks import built_in_agendas

AGENDAS = {agenda.name: agenda for agenda in built_in_agendas()}
KEY, DROP, UNLOCK, GOAL = NAMES = [
    "pick up the key",
    "put down the key",
    "unlock the door",
    "go to the goal",
]
TARGET, LIFT, PUT_ASIDE = "pick up the target", "pick up the obstacle", "put down the obstacle"


@pytest.mark.parametrize(
    ("step", "name"),
    [
        ("Grab the yellow key.", KEY),
        ("Key: grab the key", KEY),
        ("Drop the key", DROP),
        ("Use the key to unlock the door", UNLOCK),
        ("Then walk over to the green goal", GOAL),
        ("Put the key down.", DROP),
        ("Put the key in the lock", None),
        ("Close the door", None),
        ("Do not drop the key", None),
        ("If it is near: grab the key", None),
        ("Open the door if it is shut", None),
        ("Move to the left of the goal", None),
        ("Open the box", None),
    ],
)
def test_grid_steps(step, name):
    assert ground(step, [s for s in AGENDAS["DoorKey"].subgoals if s.name in NAMES]) == name


def test_a_users_subgoal_is_known_by_its_name_and_its_own_wordings():
    captions = ("rung", "not rung", "{distance}")
    plain = Subgoal("Ring the bell", "ring", *captions)
    worded = Subgoal("Ring the bell", "ring", *captions, wordings=(Wording("strike the bell"),))
    assert ground("Finally, ring the bell!", [plain]) == "Ring the bell"
    assert [ground("Strike the bell.", [s]) for s in (plain, worded)] == [None, "Ring the bell"]


@pytest.mark.parametrize(
    ("family", "plan", "reason"),
    [
        ("DoorKey", [KEY, DROP, UNLOCK, GOAL], "step 3.*must pick up the key"),
        ("DoorKey", ["Grab the key and put it down", UNLOCK, GOAL], "must pick up the key"),
        ("DoorKey", ["Open the box", KEY, UNLOCK, GOAL], "no box"),
        ("DoorKey", [KEY, KEY, UNLOCK, GOAL], "already holding"),
        ("DoorKey", [KEY, UNLOCK, "Do not go to the goal"], "stops before"),
        ("DoorKey", [KEY, DROP, KEY, UNLOCK, GOAL], None),
        ("DoorKey", [KEY, UNLOCK, DROP, GOAL], None),
        ("DoorKey", [KEY, "Go to the door", UNLOCK, "Open the door", GOAL], None),
        ("DoorKey", [f"{KEY}, {UNLOCK}, then {GOAL}"], None),
        ("UnlockPickup", [KEY, UNLOCK, DROP, KEY, TARGET], "must put down the key"),
        ("UnlockPickup", [KEY, UNLOCK, "Drop it", "Pick up the box"], None),
        ("BlockedUnlockPickup", [LIFT, PUT_ASIDE, LIFT, KEY], "must put down the obstacle"),
        ("RedBlueDoors", ["Open the red door", "Open the blue door"], None),
        ("LockedRoom", ["Open the door", KEY, "Open the door", GOAL], None),
    ],
)
def test_a_plan_is_followed_to_the_letter(family, plan, reason):
    agenda = AGENDAS[family]
    start = max(agenda.situations, key=lambda s: ("holding" not in s.caption, len(s.caption)))
    if reason is None:
        assert carry_out(start, plan, agenda.subgoals) is None
    else:
        with pytest.raises(ImpossibleError, match=reason):
            carry_out(start, plan, agenda.subgoals)
