"""A state where shaping changes the optimal actions, and what each optimal policy does from it."""

import dataclasses

import jax.numpy as jnp

from hybrid_envs.task import Task
from hybrid_jax.exact.comparison import Solution
from hybrid_jax.exact.enumeration import ENDED, Graph
from hybrid_jax.exact.iteration import Policy


@dataclasses.dataclass(frozen=True)
class Witness:
    """A counterexample: one state, and different optimal actions from it."""

    state: list[str]  # as the task describes it
    pointer: int
    true_actions: list[str]
    shaped_actions: list[str]
    return_lost: float

    def __str__(self) -> str:
        harm = (
            f"the shaped optimum loses {self.return_lost:.4g}"
            if self.return_lost
            else "shaping loses nothing, but rules out an optimal action"
        )
        return "\n".join(
            [
                f"From this state (k = {self.pointer}) {harm}:",
                *(f"  {row}" for row in self.state),
                f"  true optimum:   {' '.join(self.true_actions)}",
                f"  shaped optimum: {' '.join(self.shaped_actions)}",
            ]
        )


def _actions(task: Task, graph: Graph, policy: Policy, state: int) -> list[str]:
    """The policy's actions from `state`, to the episode's end or to a loop."""
    names = task.action_names or [str(action) for action in range(graph.successor.shape[1])]
    visited: dict[int, str] = {}
    while state != ENDED and state not in visited:
        visited[state] = names[policy[state]]
        state = graph.successor[state, policy[state]]
    if state == ENDED:
        return list(visited.values())
    return [*visited.values(), f"(the last {len(visited) - list(visited).index(state)} for ever)"]


def find_witness(task: Task, graph: Graph, solution: Solution) -> Witness | None:
    """The clearest counterexample, or None if the optimal actions agree in every state.

    It is the first state that loses most. If no first state loses, it is the state that loses
    most, and if none does, a state where shaping breaks a tie.
    """
    candidates = solution.lost[: graph.starts], solution.lost, ~solution.agrees
    state = next((int(harm.argmax()) for harm in candidates if harm.max() > 0), None)
    if state is None:
        return None
    # Among its own optimal actions, the true policy prefers one that shaping rules out.
    true_policy = (solution.optimal * (2 - solution.shaped_optimal)).argmax(axis=1)
    augmented = graph.packing.unpack(jnp.asarray(graph.rows[state]))
    assert augmented.progress is not None
    return Witness(
        state=task.describe(augmented.env),
        pointer=int(augmented.progress.pointer),
        true_actions=_actions(task, graph, true_policy, state),
        shaped_actions=_actions(task, graph, solution.shaped_policy, state),
        return_lost=float(solution.lost[state]),
    )
