"""The device's scheduler beside Algorithm 1 in plain Python, which reads Farama's objects."""

import jax
import numpy as np
import pytest

from hybrid_envs.minigrid.captioner import SUBGOALS
from hybrid_envs.minigrid.farama import make_farama
from hybrid_jax.assembly import assemble, choose_recording, configure
from hybrid_jax.tasks import agenda_for
from support import shaping_settings

ENV = "MiniGrid-DoorKey-5x5-v0"
KEY, UNLOCK, GOAL = PLAN = ["pick up the key", "unlock the door", "go to the goal"]
DETOUR = [KEY, "unlock the door", UNLOCK, GOAL]  # what a failure replan gives, so the two differ


def algorithm_1(env, actions, period, budget):
    """Yields (active subgoal, k, K) after each step."""
    door = next(thing for thing in env.grid.grid if thing and thing.type == "door")

    def replan(failed):
        rest = (
            PLAN[2:]
            if not door.is_locked
            else PLAN[1:]
            if env.carrying
            else DETOUR
            if failed
            else PLAN
        )
        achieved = [subgoal for subgoal in PLAN if subgoal not in rest]
        return achieved + rest, len(achieved)

    (plan, k), waited = replan(False), 0
    for t, action in enumerate(actions):
        _, _, terminated, _, _ = env.step(action)
        if {KEY: env.carrying, UNLOCK: not door.is_locked, GOAL: terminated}[plan[k]]:
            k, waited = min(k + 1, len(plan) - 1), 0
        else:
            waited += 1
            if budget and waited >= budget:
                (plan, k), waited = replan(True), 0
        if period and t % period == period - 1:
            plan, k = replan(False)
        yield plan[k], k, len(plan)
        if terminated:
            return


@pytest.fixture(scope="module")
def guided():
    config, parts = configure(None, {"env": ENV, "layouts": 12, "plans": "scripted"})
    recording = choose_recording(config, parts, agenda_for(ENV, None))
    next(p for p in recording.plans if p.trigger == "failure" and p.steps == PLAN).steps = DETOUR
    return assemble(config, parts, recording)[0]


@jax.jit
def on_device(guided, seed, actions, settings):
    def step(state, action):
        state, _ = guided.step(state, action, jax.random.PRNGKey(0), settings)
        return state, state.progress

    return jax.lax.scan(step, guided.begin(guided.task.start(seed)), actions)[1]


@pytest.mark.parametrize(("period", "budget"), [(0, 0), (1, 0), (0, 3), (6, 4), (50, 25)])
def test_the_active_subgoal_is_algorithm_1s(guided, period, budget):
    env, guide, met = make_farama(ENV), jax.device_get(guided.guide), set()
    for seed in range(12):
        actions = np.random.default_rng(seed).integers(0, 6, 240)
        progress = jax.device_get(
            on_device(guided, seed, actions, shaping_settings(period=period, budget=budget))
        )
        env.reset(seed=seed)
        for t, expected in enumerate(algorithm_1(env, actions, period, budget)):
            plan, k = progress.plan[t], progress.pointer[t]
            assert (
                SUBGOALS[guide.subgoals[guide.plans[plan, k]]].name,
                k,
                guide.lengths[plan],
            ) == expected
            met.add(expected)
    assert {subgoal for subgoal, _, _ in met} == set(PLAN)
    assert any(length == 4 for _, _, length in met) == (budget > 0)


def test_a_replan_that_changes_nothing_leaves_the_potential_as_it_was(guided):
    actions = np.random.default_rng(0).choice([0, 1, 2, 3, 5], 240)  # never drops the key
    always, never = (
        on_device(guided, 0, actions, shaping_settings(period=period)) for period in (1, 0)
    )
    assert never.pointer.max() == 2
    np.testing.assert_array_equal(always.potential, never.potential)
