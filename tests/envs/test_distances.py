"""Walking distances beside a search of Farama's own grid."""

import jax
import numpy as np
import pytest

from hybrid_envs.minigrid.distances import walking
from hybrid_envs.minigrid.farama import make_farama
from support import load_task


def cells_to(env, end):
    found, queue = {end: 0}, [end]
    for x, y in queue:
        for cell in ((x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1)):
            thing = env.grid.get(*cell)
            if cell not in found and (thing is None or thing.type not in ("wall", "lava")):
                found[cell] = found[x, y] + 1
                queue.append(cell)
    return found


@pytest.mark.parametrize("name", ["LavaCrossingS9N3", "FourRooms", "MultiRoom-N6", "DoorKey-8x8"])
def test_the_walk_to_the_goal_is_a_shortest_one(name):
    env, task = make_farama(f"MiniGrid-{name}-v0"), load_task(f"MiniGrid-{name}-v0", 8)
    size, detours = task.layouts.size, 0
    for seed in range(8):
        env.reset(seed=seed)
        index = next(i for i, thing in enumerate(env.grid.grid) if thing and thing.type == "goal")
        row, column = divmod(index, env.width)
        expected = cells_to(env, (column, row))
        columns, rows = np.array(list(expected)).T
        starts, end = size.position(rows, columns), size.position(row, column)
        walks = jax.jit(walking)(task.layouts, task.start(seed), starts, end)
        assert walks.tolist() == list(expected.values())
        detours += (walks > abs(rows - row) + abs(columns - column)).sum()
    assert detours
