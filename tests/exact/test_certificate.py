import copy

import gymnasium
import jax
import minigrid  # noqa: F401 (registers the ids)
import numpy as np
import pytest

import hybrid_jax
from hybrid_jax.cli import main
from hybrid_jax.guidance import shaping

SMALL = "MiniGrid-DoorKey-5x5-v0"


def search_in_farama(env_id, seeds):
    """Counts first and reachable states by Farama's own `step`, and finds the shortest wins."""
    env = gymnasium.make(env_id).unwrapped

    def snapshot():
        things = tuple(thing and thing.encode() for thing in (*env.grid.grid, env.carrying))
        key = things, tuple(env.agent_pos), env.agent_dir, env.mission
        return key, (env.grid.grid, env.carrying, getattr(env, "obj", None))

    def restore(key):
        cells, env.carrying, env.obj = states[key]
        env.grid.grid = [copy.copy(c) if c and c.type == "door" else c for c in cells]
        _, env.agent_pos, env.agent_dir, env.mission = key
        env.door = next((c for c in env.grid.grid if c and c.type == "door"), None)  # for Unlock
        env.step_count = 0

    env.gen_obs = dict  # nothing here reads the view, which is most of a step's work
    states, parents, steps_to_win = {}, {}, {}
    for seed in range(seeds):
        env.reset(seed=seed)
        states.setdefault(*snapshot())
    starts, waiting = list(states), list(states)
    for key in waiting:
        for action in range(env.action_space.n):
            restore(key)
            _, reward, terminated, _, _ = env.step(action)
            if terminated:
                steps_to_win |= {key: 1} if reward > 0 else {}
                continue
            reached, state = snapshot()
            parents.setdefault(reached, []).append(key)
            if states.setdefault(reached, state) is state:
                waiting.append(reached)
    for key in (waiting := list(steps_to_win)):
        for parent in parents.get(key, []):
            if parent not in steps_to_win:
                steps_to_win[parent] = steps_to_win[key] + 1
                waiting.append(parent)
    return len(starts), len(states), [steps_to_win[key] for key in starts]


@pytest.mark.parametrize(
    ("name", "layouts"),
    [("DoorKey-5x5", 1000), ("LavaGapS7", 200), ("Unlock", 2), ("KeyCorridorS3R1", 8)],
)
def test_the_states_and_solutions_are_those_that_a_search_in_farama_finds(name, layouts):
    env_id = f"MiniGrid-{name}-v0"
    starts, states, shortest = search_in_farama(env_id, layouts)
    certificate = hybrid_jax.certify(env=env_id, scores="random", scale=20, layouts=layouts)
    assert (certificate.start_states, certificate.env_states) == (starts, states)
    assert certificate.shortest_solution == pytest.approx(
        {"mean": np.mean(shortest), "min": min(shortest), "max": max(shortest)}
    )
    assert certificate.invariant and certificate.max_error < 1e-10 and certificate.witness is None
    assert not jax.config.jax_enable_x64


@pytest.mark.parametrize(("gamma", "scale"), [(0.99999, 1000), (0.01, 1000), (0.99, 1e-12)])
def test_the_verdict_is_right_at_the_ends_of_the_ranges(gamma, scale):
    settings = {"env": SMALL, "layouts": 1000, "gamma": gamma, "scale": scale}
    assert hybrid_jax.certify(**settings).invariant
    assert not hybrid_jax.certify(**settings, shaping="paper").invariant


def test_where_only_the_values_differ_no_actions_are_shown():
    certificate = hybrid_jax.certify(
        env="MiniGrid-Empty-5x5-v0", shaping="paper", scores="scripted", layouts=1
    )
    assert certificate.actions_agree and not certificate.invariant and certificate.witness is None
    assert "Only the values differ" in str(certificate)


@pytest.mark.parametrize("scale", [1e-9, 1])
def test_a_witness_shows_two_different_lists_of_actions(scale):
    """At the small scale, shaping only breaks ties."""
    witness = hybrid_jax.certify(
        layouts=200, shaping="paper", scores="reversed", scale=scale
    ).witness
    assert witness.true_actions != witness.shaped_actions
    assert (witness.return_lost > 0) == (scale == 1)


def test_a_sweep_is_not_certified_at_one_point_only():
    with pytest.raises(ValueError, match="one value of scale"):
        hybrid_jax.certify(env=SMALL, sweep="scale=1,20")


def test_invariance_holds_across_replans():
    certificate = hybrid_jax.certify(
        env=SMALL, scores="random", scale=20, period=6, budget=4, layouts=1000
    )
    assert certificate.invariant and certificate.augmented_states > 10 * certificate.env_states


def test_the_papers_rule_is_caught(capsys):
    assert main(["certify", "--shaping", "paper", "--scores", "reversed", "--layouts", "2000"]) == 1
    printed = capsys.readouterr().out
    assert "NOT invariant" in printed and "true optimum" in printed and "shaped optimum:" in printed


@pytest.mark.parametrize(
    "break_it",
    [
        lambda change: change._replace(after=change.kept),
        lambda change: change._replace(terminated=False),
    ],
    ids=["old subgoal kept", "terminal potential kept"],
)
def test_a_broken_training_rule_fails_the_certificate(monkeypatch, break_it):
    broken = shaping.Form(
        shaping.staged, lambda change, *rest: shaping.invariant(break_it(change), *rest)
    )
    monkeypatch.setitem(shaping.FORMS, "invariant", broken)
    certificate = hybrid_jax.certify(env=SMALL, layouts=1000)
    assert not certificate.invariant and certificate.max_error > 0.01


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("MiniGrid-DoorKey-16x16-v0", "limit of 3,000,000"),
        ("Navix-Dynamic-Obstacles-5x5-v0", "random"),
    ],
)
def test_what_cannot_be_enumerated_is_refused(name, reason):
    with pytest.raises(ValueError, match=reason):
        hybrid_jax.certify(env=name, layouts=500, eval_episodes=1)
