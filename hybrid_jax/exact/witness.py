"""A state that shows a violation, and what each optimal policy does from it."""

import dataclasses

import jax.numpy as jnp
import numpy as np

from hybrid_envs.minigrid import cells, rules
from hybrid_envs.minigrid.task import Task
from hybrid_envs.minigrid.world import carried, contents, flat
from hybrid_jax.exact.enumeration import ENDED, Graph
from hybrid_jax.exact.iteration import TOLERANCE, Solution

ACTION_NAMES = ("left", "right", "forward", "pickup", "drop", "toggle", "done")
SYMBOLS = "?.#?_KOBG~DL"  # by kind of cell


@dataclasses.dataclass(frozen=True)
class Witness:
    grid: list[str]
    carrying: str
    pointer: int
    true_actions: list[str]
    shaped_actions: list[str]
    return_lost: float

    def __str__(self) -> str:
        return "\n".join(
            [
                f"From this state (carrying {self.carrying}, k = {self.pointer}) "
                f"the shaped optimum loses {self.return_lost:.4f}:",
                *(f"  {row}" for row in self.grid),
                f"  true optimum:   {' '.join(self.true_actions)}",
                f"  shaped optimum: {' '.join(self.shaped_actions)}",
            ]
        )


def _actions(graph: Graph, q: np.ndarray, state: int) -> list[str]:
    """The greedy actions from `state`, to the episode's end or to a loop."""
    names = ACTION_NAMES if q.shape[1] == rules.ACTIONS else [str(a) for a in range(q.shape[1])]
    visited: dict[int, str] = {}
    while state != ENDED and state not in visited:
        action = q[state].argmax()
        visited[state] = names[action]
        state = graph.successor[state, action]
    looped = (
        []
        if state == ENDED
        else [f"(the last {len(visited) - list(visited).index(state)} for ever)"]
    )
    return [*visited.values(), *looped]


def find_witness(task: Task, graph: Graph, solution: Solution) -> Witness:
    """The first state that loses most; failing that, any that does, or whose actions differ."""
    candidates = solution.lost[: graph.starts], solution.lost, ~solution.agrees
    state = next((int(c.argmax()) for c in candidates if c.max() > TOLERANCE), 0)
    augmented = graph.packing.unpack(jnp.asarray(graph.rows[state]))
    assert augmented.progress is not None
    world, layouts = task.world(augmented.env), task.layouts
    rows, columns = jnp.indices((layouts.height, layouts.width))
    positions = flat(rows, columns, layouts.width)
    symbols = np.array(list(SYMBOLS))[np.asarray(cells.kind(contents(layouts, world, positions)))]
    symbols[np.asarray(positions == world.position)] = ">v<^"[int(world.direction)]
    return Witness(
        grid=["".join(row) for row in symbols],
        carrying=cells.KIND_NAMES.get(cells.kind(int(carried(world))), "nothing"),
        pointer=int(augmented.progress.pointer),
        true_actions=_actions(graph, solution.q, state),
        shaped_actions=_actions(graph, solution.shaped_q, state),
        return_lost=float(solution.lost[state]),
    )
