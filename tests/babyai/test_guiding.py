"""Routes against a plain search, and the potential against a player that only climbs it."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.sparse import csgraph

from hybrid_envs.babyai.routes import board_of, route
from hybrid_envs.babyai.ways import map_of
from hybrid_envs.minigrid import cells
from hybrid_envs.minigrid.distances import CELL
from hybrid_envs.minigrid.world import contents
from hybrid_jax.guidance.greedy import MYOPIC, greedy, scripted
from support import guided_task, row, shaping_settings

LEVEL, BARRIER = "BabyAI-MiniBossLevel-v0", 1000


def test_a_route_has_the_fewest_barriers_and_is_then_the_shortest():
    task = guided_task(LEVEL).task
    size, starts = task.layouts.size, task.starts

    @jax.jit
    @jax.vmap
    def routes(state):
        opened = jnp.where(cells.kind(state.what) == cells.CLOSED, 8 * cells.OPEN, state.what)
        state = state.replace(what=opened)
        kinds = cells.kind(contents(task.layouts, state, size.positions()))
        goal = board_of(size, state.where[:1])
        return route(size, map_of(task, state), state, goal), kinds

    found, kinds = jax.device_get(routes(starts))
    cell = np.indices((size.height, size.width)).reshape(2, -1).T
    is_step = np.abs(cell[:, None] - cell).sum(axis=-1) == 1
    for i, grid in enumerate(kinds.reshape(len(kinds), -1)):
        start, goal = (
            np.ravel_multi_index(size.coordinates(int(x)), kinds.shape[1:])
            for x in (starts.position[i], starts.where[i, 0])
        )
        cost = np.where(np.isin(grid, [cells.EMPTY, cells.OPEN]), 1, BARRIER) * (grid != cells.WALL)
        cost[goal] = 1
        barriers, steps = divmod(csgraph.dijkstra(is_step * cost, indices=start)[goal], BARRIER)
        assert found.barriers[i] == barriers
        if not barriers:
            assert found.distance[i] // CELL == steps - 1 and found.end[i] == starts.where[i, 0]
    assert {0, 1} <= {*found.barriers.tolist()}


@pytest.mark.parametrize("standalone", [False, True], ids=["told where", "searching"])
def test_climbing_the_potential_wins_and_shaping_adds_up(standalone):
    guided, settings = scripted(guided_task(LEVEL, standalone=standalone)), shaping_settings()

    def episode(seed):
        def step(state, key):
            after, step = guided.step(state, greedy(guided, state, 0.1, key), key, settings)
            shaping = guided.shaped(0.0, step.change, settings)
            return after, (step.outcome.success, shaping, after.progress.plan)

        first = guided.begin(guided.task.start(seed))
        keys = jax.random.split(jax.random.PRNGKey(seed), 120)
        return first.progress.potential, jax.lax.scan(step, first, keys)[1]

    first, steps = jax.device_get(jax.jit(lambda: jax.lax.map(episode, jnp.arange(48)))())
    won = steps[0].any(axis=1)
    assert won.mean() > 0.9
    for i in np.flatnonzero(won):
        length = steps[0][i].argmax() + 1
        _, shaping, plans = row(steps, (i, slice(length)))
        assert (plans[:-1] >= 0).all()
        assert MYOPIC.gamma ** np.arange(length) @ shaping == pytest.approx(-first[i], abs=1e-4)


def test_each_of_several_levels_is_guided_by_its_own_routes():
    mixed = guided_task(f"BabyAI-GoToLocal-v0,{LEVEL}", eval_episodes=2)
    courses = jax.jit(jax.vmap(mixed.first_progress))(mixed.task.first_states(16, 0))
    alone = guided_task(LEVEL)
    own = jax.jit(jax.vmap(alone.first_progress))(alone.task.first_states(8, 0))
    np.testing.assert_array_equal(courses.plan[1::2], own.plan)
    np.testing.assert_allclose(courses.potential[1::2], own.potential, atol=1e-6)
    assert (courses.clauses[::2] == 1).all() and own.clauses.max() > 1
