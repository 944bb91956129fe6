"""Where a `Checklist` puts the pointer, and what its captions are worth."""

import jax
import numpy as np
import pytest

import hybrid_jax
from hybrid_envs import Caption, Checklist
from hybrid_jax.assembly import assemble, configure
from own_tasks import Corridor
from support import shaping_settings

LEFT, RIGHT = range(2)
# The third holds at a reset, as "put the key down" does, and the first holds only for a while.
THERE_AND_BACK = Checklist(
    "walk out and back",
    {
        "reach place 2": lambda s: Caption(s["place"] >= 2, 1 - s["place"]),
        "reach place 4": lambda s: Caption(s["place"] >= 4, 3 - s["place"]),
        "return to the start": lambda s: Caption(s["place"] == 0, s["place"] - 1),
        "reach the end": lambda s: Caption(s["place"] == 9, 8 - s["place"]),
    },
    span=9,
)


def progress(captioner, actions, **settings):
    """The progress at the reset and after each action."""
    guided, _ = assemble(*configure(None, {"env": Corridor(), "captioner": captioner}))
    key = jax.random.PRNGKey(0)
    states = [guided.begin(guided.task.reset(key))]
    for action in actions:
        states.append(guided.step(states[-1], action, key, shaping_settings(**settings))[0])
    return jax.tree.map(lambda *values: np.array(values), *(s.progress for s in states))


def test_a_later_subgoal_that_holds_at_a_reset_is_not_skipped_to():
    walk = [LEFT, *[RIGHT] * 4, *[LEFT] * 4]
    assert progress(THERE_AND_BACK, walk).pointer.tolist() == [0, 0, 0, 1, 1, 2, 2, 2, 2, 3]


def test_a_replan_goes_back_to_what_has_been_undone_and_never_skips_ahead():
    pointers = progress(THERE_AND_BACK, [LEFT, RIGHT, RIGHT, LEFT, LEFT], period=1).pointer
    assert pointers.tolist() == [0, 0, 0, 1, 0, 0]


def test_distances_that_are_not_whole_are_not_rounded_away():
    in_metres = {"reach the end": lambda s: Caption(s["place"] == 9, (8 - s["place"]) / 10)}
    for span in (0.8, 1):
        potentials = progress(Checklist("walk", in_metres, span), [RIGHT] * 9).potential
        assert (np.diff(potentials) > 0.05).all() and potentials[-2:] == pytest.approx([0.9, 1])


def test_a_task_of_ones_own_is_trained_and_certified_under_a_checklist():
    own = {"env": Corridor(), "captioner": THERE_AND_BACK}
    summary = hybrid_jax.train(**own, steps=30_000, eval_episodes=16, quiet=True).summary
    assert summary["method"] == "hybrid" and summary["success"] == [1]
    certificate = hybrid_jax.certify(**own, layouts=1, scale=20)
    assert certificate.invariant and certificate.env_states == 9
    assert certificate.shortest_solution["mean"] == 9
    assert not hybrid_jax.certify(**own, layouts=1, shaping="bonus").invariant
