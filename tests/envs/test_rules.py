"""Each rule in which stock navix differs from MiniGrid."""

import functools

import jax
import navix
import numpy as np
import pytest
from minigrid.core.world_object import Ball, Box, Door, Goal, Key, Lava

import hybrid_envs
from hybrid_envs.minigrid import cells
from hybrid_envs.minigrid.farama import make_farama
from hybrid_envs.minigrid.rules import DONE, DROP, FORWARD, LEFT, PICKUP, RIGHT, TOGGLE
from hybrid_envs.minigrid.world import TARGET
from support import load_task


@functools.cache
def made(name):
    return hybrid_envs.make(f"MiniGrid-{name}-v0", layouts=8)


def farama_of(name):
    farama = make_farama(f"MiniGrid-{name}-v0")
    farama.reset(seed=0)
    return farama


def play(name, farama, actions):
    """Our last timestep, after checking each against Farama's."""
    env = made(name)
    timestep = env.from_minigrid(farama)
    for action in actions:
        timestep = env.step(timestep, action)
        seen, reward, terminated, truncated, _ = farama.step(action)
        np.testing.assert_array_equal(timestep.observation, seen["image"])
        assert timestep.reward == pytest.approx(reward)
        assert (timestep.is_termination(), timestep.is_truncation()) == (terminated, truncated)
    return timestep


def facing(thing, carrying=None):
    """An empty room in which the agent faces `thing`."""
    farama = farama_of("Empty-5x5")
    farama.grid.set(2, 1, thing)
    farama.carrying = carrying
    return farama


def ahead_and_held(timestep):
    return [tuple(timestep.observation[3, row].tolist()) for row in (5, 6)]


def test_dropping_at_the_goal_does_nothing():
    assert not play("Empty-5x5", facing(None), [FORWARD, FORWARD, RIGHT, FORWARD, DROP]).is_done()


def test_dropping_at_lava_does_nothing():
    assert not play("Empty-5x5", facing(Lava(), Key("red")), [DROP]).is_done()


@pytest.mark.parametrize(
    ("thing", "held", "action", "left_ahead"),
    [
        (Door("red", is_locked=True), Key("red"), TOGGLE, Door("red", is_open=True)),
        (Door("red", is_locked=True), Key("blue"), TOGGLE, Door("red", is_locked=True)),
        (Door("red", is_open=True), Key("red"), TOGGLE, Door("red")),
        (Ball("blue"), Key("red"), PICKUP, Ball("blue")),
        (Door("red", is_open=True), Key("red"), DROP, Door("red", is_open=True)),
    ],
    ids=["unlock", "wrong key", "close", "pick up while carrying", "drop on a door"],
)
def test_what_is_held_stays_held(thing, held, action, left_ahead):
    timestep = play("Empty-5x5", facing(thing, held), [action])
    assert ahead_and_held(timestep) == [left_ahead.encode(), held.encode()]


def test_a_carried_box_keeps_its_contents():
    timestep = play("Empty-5x5", facing(Box("grey", Key("red"))), [PICKUP, RIGHT, DROP, TOGGLE])
    assert ahead_and_held(timestep)[0] == Key("red").encode()


@pytest.mark.parametrize(("step", "reward"), [(69, 0.7516), (250, 0.1)])
def test_reward_falls_with_time_and_the_last_step_sets_both_flags(step, reward):
    farama = farama_of("DoorKey-5x5")
    farama.agent_pos, farama.agent_dir, farama.step_count = (3, 2), 1, step - 1
    timestep = play("DoorKey-5x5", farama, [FORWARD])
    assert timestep.reward == pytest.approx(reward)
    assert timestep.is_termination() and timestep.is_truncation() == (step == 250)


@pytest.mark.parametrize(
    ("name", "limit"), [("DoorKey-6x6", 360), ("FourRooms", 100), ("BlockedUnlockPickup", 576)]
)
def test_time_limits(name, limit):
    assert made(name).max_steps == limit


def test_lava_ends_distshift():
    timestep = play("DistShift1", farama_of("DistShift1"), [FORWARD, FORWARD])
    assert timestep.is_termination() and timestep.reward == 0


def test_an_ordinary_multiroom_step_costs_nothing():
    assert play("MultiRoom-N2-S4", farama_of("MultiRoom-N2-S4"), [LEFT]).reward == 0


def test_gotodoor_needs_done():
    farama = farama_of("GoToDoor-5x5")
    farama.agent_pos = tuple(np.clip(farama.target_pos, 1, 3))
    assert not play("GoToDoor-5x5", farama, [LEFT] * 4).is_done()
    assert play("GoToDoor-5x5", farama, [DONE]).reward > 0


def test_walls_hide_what_is_behind_them():
    image = play("DoorKey-6x6", farama_of("DoorKey-6x6"), [LEFT] * 4).observation
    assert (image[..., 0] == 0).any() and not (image[..., 0] == Goal().encode()[0]).any()


def test_doorkey_6x6_has_816_starting_layouts():
    starts = load_task("MiniGrid-DoorKey-6x6-v0", 20_000).starts
    assert len(np.unique(np.column_stack(jax.tree.leaves(starts)), axis=0)) == 816


def test_keycorridor_is_about_a_ball_and_has_no_goal():
    task = load_task("MiniGrid-KeyCorridorS3R3-v0", 32)
    targets = task.starts.what[np.arange(32), task.layouts.roles[task.starts.layout, TARGET]]
    assert (cells.kind(targets) == cells.BALL).all() and cells.GOAL not in task.kinds


def test_no_episode_starts_on_the_goal():
    starts = load_task("MiniGrid-Empty-Random-5x5-v0", 200).starts
    assert (starts.position != starts.where[:, 0]).all()


def test_it_is_a_navix_environment_whose_entities_match_farama():
    env, farama = made("DoorKey-6x6"), farama_of("DoorKey-6x6")
    assert isinstance(env, navix.Environment)
    ours = np.array(navix.observations.symbolic(env.from_minigrid(farama).state)).swapaxes(0, 1)
    assert ours[tuple(farama.agent_pos)][0] == 10  # navix draws the agent into the grid
    ours[tuple(farama.agent_pos)] = (1, 0, 0)
    np.testing.assert_array_equal(ours, farama.grid.encode())
    first = jax.jit(jax.vmap(env.reset))(jax.random.split(jax.random.PRNGKey(0), 16))
    assert len(np.unique(first.observation, axis=0)) > 1
