"""Craftax-Classic as a task, beside its own environment."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hybrid_jax
from hybrid_envs import TaskError
from hybrid_jax.training.results import crafter_score
from support import load_task, row

craftax_env = pytest.importorskip("craftax.craftax_env")
ID, STEPS = "Craftax-Classic-Symbolic-v1", 200
MOVES, TREE = np.array([(0, 0), (0, -1), (0, 1), (-1, 0), (1, 0)]), 5  # as Craftax numbers them


@pytest.fixture(scope="module")
def played():
    """Random episodes, some from the edges of the map, with each step also made by Craftax."""
    from hybrid_envs.adapters.craftax_facts import FACTS
    from hybrid_envs.adapters.craftax_view import OWN_ACTIONS

    env = craftax_env.make_craftax_env_from_name(ID, auto_reset=False)
    params = env.default_params.replace(max_timesteps=150)
    task = load_task((env, params), 0)

    def step(state, key):
        action = jax.random.randint(key, (), 0, 17)
        own_action = jnp.asarray(OWN_ACTIONS)[state.player_direction - 1, action]
        _, theirs, reward, done, _ = env.step_env(key, state, own_action, params)
        ours, outcome = task.step(state, action, key)
        same = jnp.array(jax.tree.leaves(jax.tree.map(jnp.array_equal, ours, theirs))).all()
        shown = {"same": same & (outcome.reward == reward), "done": done, "outcome": outcome}
        shown |= {"before": state, "action": action, "after": theirs}
        return ours, shown | {"distances": FACTS.distances(state), "held": FACTS.holdings(state)}

    def episode(key, position):
        first = task.reset(key).replace(player_position=position)
        return jax.lax.scan(step, first, jax.random.split(key, STEPS))[1]

    positions = jnp.array([(32, 32)] * 8 + [(1, 1), (62, 5), (10, 61), (55, 55)])
    keys = jax.random.split(jax.random.PRNGKey(0), len(positions))
    return jax.device_get(jax.jit(jax.vmap(episode))(keys, positions))


def test_every_state_is_craftaxs_own_but_a_time_out_is_no_death(played):
    outcome, after = played["outcome"], played["after"]
    assert played["same"].all()
    assert all(mobs.mask[8:].any() for mobs in (after.cows, after.zombies, after.skeletons))
    assert (played["done"] == (outcome.terminated | outcome.truncated)).all()
    assert outcome.truncated.argmax(axis=1).tolist() == [149] * 12
    assert set(outcome.terminated[:, 149]) == {False, True}
    assert (outcome.terminated >= (after.player_health <= 0)).all()


def test_moves_are_left_right_ahead_and_back(played):
    before, action = played["before"], played["action"]
    faced, turned = MOVES[before.player_direction], MOVES[played["after"].player_direction]
    is_move = (action >= 1) & (action <= 4) & ~before.is_sleeping
    forwards = (faced * turned).sum(axis=-1)
    leftwards = faced[..., 0] * turned[..., 1] - faced[..., 1] * turned[..., 0]
    seen = set(zip(action[is_move], forwards[is_move], leftwards[is_move], strict=True))
    assert seen == {(1, 0, 1), (2, 0, -1), (3, 1, 0), (4, -1, 0)}


def test_the_facts_are_what_the_state_holds_within_the_view(played):
    state, distances = row(played["before"], slice(8)), played["distances"]["tree"][:8]
    assert (played["held"]["sapling"][:8] == state.inventory.sapling).all()
    assert state.inventory.sapling.any() and {0, 1, 6, np.inf} <= set(distances.ravel())
    for index in np.ndindex(distances.shape):
        offsets = np.argwhere(state.map[index] == TREE) - state.player_position[index]
        in_view = offsets[(abs(offsets) <= (3, 4)).all(axis=1)]
        is_faced = (in_view == MOVES[state.player_direction[index]]).all(axis=1).any()
        assert (distances[index] == 0) == is_faced
        steps = abs(in_view).sum(axis=1).astype(float).min(initial=np.inf)
        assert steps - 1 <= distances[index] <= steps


def test_the_crafter_score_is_a_geometric_mean_of_percentages():
    assert crafter_score(np.array([[0.03, 1, 0], [0.15, 1, 0]])) == pytest.approx([7, 100, 0])


def test_a_goal_has_to_be_one_of_the_tasks_milestones():
    with pytest.raises(TaskError, match="did you mean 'make stone pickaxe'"):
        load_task(ID, 0).with_goal("stone pickaxe")
    with pytest.raises(ValueError, match="has no milestones"):
        hybrid_jax.train(goal="collect wood", layouts=1, eval_episodes=1)
