"""From beliefs to plans, and from counts to beliefs."""

import dataclasses

import jax
import numpy as np
import pytest

from hybrid_envs.facts import Sight
from hybrid_envs.names import Names
from hybrid_jax.authoring.beliefs import RELATIONS, Beliefs
from hybrid_jax.authoring.chaining import STALL, chain, in_words, plan_in_words
from hybrid_jax.authoring.weighing import Knowledge, weigh
from hybrid_jax.guidance.evidence import Evidence, Move

NAMES = Names(
    ("build forge", "dig ore", "forge axe", "hum", "pick herb"),
    ("axe", "herb", "ore"),
    ("forge", "meadow", "pit"),
    goal="forge axe",
)
RULES = (
    ("build forge", "needs", "ore", 0.9),
    ("build forge", "builds", "forge", 0.9),
    ("dig ore", "near", "pit", 0.9),
    ("dig ore", "gives", "ore", 0.9),
    ("forge axe", "needs", "ore", 0.9),
    ("forge axe", "near", "forge", 0.9),
    ("forge axe", "gives", "axe", 0.9),
    ("pick herb", "gives", "herb", 0.9),
)
PLAN = ["dig ore, at pit", "build forge", "forge axe, at forge"]


def believing(*entries, names=NAMES):
    beliefs = Beliefs.blank(names)
    for milestone, relation, name, chance in entries:
        column = getattr(names, RELATIONS[relation]).index(name)
        getattr(beliefs, relation)[names.milestones.index(milestone), column] = chance
    return beliefs


def plan_with(beliefs, **experience):
    arrays = {name: np.array(values, float) for name, values in experience.items()}
    return in_words(chain(dataclasses.replace(Knowledge.untested(beliefs), **arrays)), beliefs)


def test_a_plan_holds_what_the_goal_rests_on_and_nothing_else():
    assert plan_in_words(believing(*RULES)) == PLAN
    assert plan_in_words(believing(*RULES, ("build forge", "after", "hum", 0.6)))[:3] == [
        "dig ore, at pit",
        "hum",
        "build forge",
    ]


def test_a_cycle_is_cut_at_its_weakest_link():
    assert plan_in_words(believing(*RULES, ("dig ore", "needs", "axe", 0.6))) == PLAN


def test_whatever_is_believed_each_step_comes_after_its_suppliers():
    rng = np.random.default_rng(0)
    for goal in [None, *NAMES.milestones] * 40:
        beliefs = Beliefs.blank(dataclasses.replace(NAMES, goal=goal))
        for relation in RELATIONS:
            getattr(beliefs, relation)[:] = rng.random(getattr(beliefs, relation).shape) ** 2
        asked = rng.integers(0, 3, 5) * rng.integers(0, 4, 5) * STALL
        plan = chain(dataclasses.replace(Knowledge.untested(beliefs), asked=asked))
        order = plan.order.tolist()
        assert NAMES.milestones[order[-1]] == goal if goal else len(order) == 5
        assert (np.flatnonzero(plan.repeats) == sorted(order)).all()
        for step, milestone in enumerate(order):
            suppliers = np.flatnonzero(plan.supplies @ (plan.needs[milestone] > 0))
            assert set(suppliers) <= set(order[:step])


def test_enough_is_gathered_for_all_that_is_used_up_but_no_more_than_can_be_held():
    beliefs, uses = believing(*RULES), np.zeros((5, 3))
    beliefs.amounts[0, 2] = uses[0, 2] = 2
    uses[2, 2] = 1
    # Two for the forge, two for another should the first be left behind, and one for the axe.
    assert plan_with(beliefs, uses=uses)[0] == "dig ore ×5, at pit"
    assert plan_with(beliefs, uses=uses, most=[1, 1, 3])[0] == "dig ore ×3, at pit"


def test_nothing_waits_for_a_milestone_that_has_stalled():
    beliefs = believing(*RULES, ("forge axe", "after", "hum", 0.9))
    assert "hum" in plan_in_words(beliefs)
    assert "hum, at forge (if within reach)" in plan_with(beliefs, asked=[0, 0, 0, STALL, 0])


def test_a_stalled_goal_gets_what_else_is_known_to_be_had_and_other_places():
    beliefs, events = believing(*RULES), [9, 9, 0, 9, 9]
    plans = [
        plan_with(beliefs, asked=[0, 0, n * STALL, 0, 0], events=events, most_seen=[0, 5, 5])
        for n in range(6)
    ]
    assert plans[0] == PLAN and "pick herb ×2 (if within reach)" in plans[1]
    places = [plan[-1].partition(", at ")[2] for plan in plans]
    assert places == ["forge", "meadow", "", "forge", "pit", ""]


def play(rng, steps, can_forge):
    """Evidence from states drawn at random, in which `can_forge` decides whether an axe is made."""
    ore = rng.integers(0, 4, steps) * (rng.random(steps) < 0.3)
    herb = np.where(ore > 0, rng.random(steps) < 0.97, rng.random(steps) < 0.2)
    holdings = np.c_[np.zeros(steps), herb, ore]
    distances = rng.integers(0, 10, (steps, 3)).astype(float)
    reached = np.zeros((steps, 5), bool)
    made = can_forge(holdings, distances) & (rng.random(steps) < 0.5)
    after = Sight(
        reached | np.outer(made, np.arange(5) == 2),
        holdings + np.outer(made, [1, 0, -2]),
        distances,
    )
    moves = Move(Sight(reached, holdings, distances), after, np.zeros(steps, int))
    return jax.device_get(jax.jit(Evidence.of)(moves, 10.0)), made.sum()


def true_rule(holdings, distances):
    return (holdings[:, 2] >= 2) & (distances[:, 0] == 0)


@pytest.mark.parametrize(
    "prior", [(), [("forge axe", "near", "pit", 0.98)]], ids=["blank", "wrong"]
)
def test_a_rule_is_found_from_a_few_events_and_what_merely_goes_with_it_is_not_believed(prior):
    rng, herb_was_always_there = np.random.default_rng(0), 0
    for _ in range(20):
        evidence, events = play(rng, 1500, true_rule)
        knowledge = weigh(believing(*prior), evidence)
        beliefs = knowledge.beliefs
        assert (beliefs.needs[2] > 0.5).tolist() == [False, False, True]
        assert (beliefs.near[2] > 0.5).tolist() == [True, False, False]
        assert (beliefs.gives[2] > 0.5).tolist() == [True, False, False]
        assert beliefs.amounts[2, 2] == knowledge.uses[2, 2] == 2
        herb_was_always_there += evidence.counts.held[2, 1] == events
    assert herb_was_always_there > 10


def test_a_belief_stands_until_it_is_tested_and_falls_with_one_counterexample():
    prior = believing(("forge axe", "needs", "herb", 0.9), ("hum", "needs", "axe", 0.7))
    rng = np.random.default_rng(1)
    for _ in range(20):
        evidence, events = play(rng, 1500, true_rule)
        needs = weigh(prior, evidence).beliefs.needs
        assert (needs[2, 1] > 0.5) == (evidence.counts.held[2, 1] == events)
        assert needs[3, 0] == 0.7


def test_a_guide_that_was_wrong_wherever_it_was_tested_is_not_believed_elsewhere():
    wrong = [("near", "pit"), ("near", "meadow"), ("needs", "axe"), ("gives", "herb")]
    wrong += [("after", name) for name in ("hum", "dig ore", "pick herb", "build forge")]
    untested = ("hum", "needs", "axe", 0.9), ("hum", "needs", "ore", 1)  # the second is a user's
    prior = believing(*(("forge axe", *entry, 0.9) for entry in wrong), *untested)
    needs = weigh(prior, play(np.random.default_rng(0), 4000, true_rule)[0]).beliefs.needs
    assert (needs[3] > 0.5).tolist() == [False, False, True]


def test_a_need_in_use_is_kept_once_the_agent_meets_it_nearly_always():
    steps = 4000
    reached = np.outer(np.arange(steps) > 0, np.arange(5) == 3)  # "hum", at every step but one
    made = np.outer(np.arange(steps) % 100 == 50, np.arange(5) == 2)
    rest = np.zeros((steps, 3)), np.ones((steps, 3))
    moves = Move(Sight(reached, *rest), Sight(reached | made, *rest), np.zeros(steps, int))
    evidence = jax.device_get(jax.jit(Evidence.of)(moves, 1.0))
    in_use = chain(Knowledge.untested(believing(("forge axe", "after", "hum", 0.9))))
    assert weigh(believing(), evidence).beliefs.after[2, 3] < 0.5
    assert weigh(believing(), evidence, in_use).beliefs.after[2, 3] > 0.5


def test_what_opens_the_way_to_a_place_is_not_explained_away_by_that_place():
    steps = np.arange(4000)
    hummed, at_forge = steps % 10 == 0, steps % 20 == 0  # nobody gets there without humming
    reached = np.outer(hummed, np.arange(5) == 3)
    made = np.outer(steps % 400 == 0, np.arange(5) == 2)
    rest = np.zeros((4000, 3)), np.c_[~at_forge, np.ones((4000, 2))]
    moves = Move(Sight(reached, *rest), Sight(reached | made, *rest), 0 * steps)
    beliefs = weigh(believing(), jax.device_get(jax.jit(Evidence.of)(moves, 1.0))).beliefs
    assert beliefs.near[2, 0] > 0.5 and beliefs.after[2, 3] > 0.5
