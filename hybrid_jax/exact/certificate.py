"""`certify`: does shaping change the optimal policy of a real task, under a given guide?"""

import dataclasses
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from hybrid_jax.assembly import assemble, configure, task_for, with_trained_oracle
from hybrid_jax.backend.cache import keep_compiled_programs
from hybrid_jax.config import Config
from hybrid_jax.errors import InputError
from hybrid_jax.exact.enumeration import ENDED, Graph, enumerate_states
from hybrid_jax.exact.iteration import MDP, compare
from hybrid_jax.exact.witness import Witness, find_witness
from hybrid_jax.guidance.guided import Knobs

DRAWS = 20_000  # reset seeds: enough to meet all 816 first states of DoorKey-6x6


@dataclasses.dataclass(frozen=True)
class Certificate:
    env: str
    shaping: str
    guide: dict[str, Any]
    problem: list[str]  # exactly what was solved
    start_states: int
    env_states: int  # reachable and not terminal
    augmented_states: int  # the same with the plan, the pointer and the replan counters
    shortest_solution: dict[str, float] | None  # over the first states that can be won
    actions_agree: bool  # the sets of optimal actions are the same in every state
    max_error: float  # in V̂ = V − Φ
    return_lost: float  # true return given up by the shaped optimum, averaged over first states
    most_return_lost: float  # the same, from the first state that loses most
    invariant: bool
    witness: Witness | None

    def __str__(self) -> str:
        steps = self.shortest_solution
        lines = [
            f"{self.env}, {self.shaping} shaping: {'' if self.invariant else 'NOT '}invariant",
            f"  guide: plans {self.guide['plans']}, scores {self.guide['scores']}",
            f"  states: {self.start_states:,} first, {self.env_states:,} of the task, "
            f"{self.augmented_states:,} augmented",
            "  shortest solution: "
            + ("mean {mean:.4f}, min {min}, max {max}".format(**steps) if steps else "none"),
            f"  optimal actions agree in every state: {'yes' if self.actions_agree else 'no'}",
            f"  largest error in V̂ = V − Φ: {self.max_error:.2g}",
            f"  true return lost by the shaped optimum: {self.return_lost:.4f} on average "
            f"over first states, {self.most_return_lost:.4f} at most",
            "The problem solved:",
            *(f"  {sentence}" for sentence in self.problem),
        ]
        return "\n".join(lines + ([str(self.witness)] if self.witness else []))


def _problem(config: Config) -> list[str]:
    counters = [
        f"{name} = {value}" for name, value in (("H", config.period), ("B", config.budget)) if value
    ]
    return [
        f"Every state reachable from reset seeds 0 to {config.layouts - 1}, fully observed.",
        f"Discount {config.gamma}, c = {config.scale}, h = 1, oracle: {config.oracle}.",
        "No time limit, and rewards as at time 0: MiniGrid's 1 − 0.9 t / T counts as 1.",
        f"Replanning at {' and '.join(counters)}, with the counters in the state."
        if counters
        else "No replanning.",
    ]


def _shortest_solution(graph: Graph) -> dict[str, float] | None:
    steps, previous = np.where(graph.change.won.any(axis=1), 1, np.inf), np.zeros(0)
    while not np.array_equal(steps, previous):
        previous, steps = (
            steps,
            np.minimum(steps, 1 + np.append(steps, np.inf)[graph.successor].min(axis=1)),
        )
    solved = [int(n) for n in steps[: graph.starts] if np.isfinite(n)]
    return (
        {"mean": float(np.mean(solved)), "min": min(solved), "max": max(solved)} if solved else None
    )


def _widened(array: np.ndarray) -> jax.Array:
    return jnp.asarray(array, bool if array.dtype == bool else jnp.float64)


def certify(config: Config | str | Path | None = None, **settings: Any) -> Certificate:
    """Solves the task shaped and unshaped. Settings are `train`'s.

    Unless a config or the settings say otherwise, replanning is off.
    """
    base = config or Config(period=0, budget=0, layouts=DRAWS)
    config, parts = configure(base, settings)
    if config.method != "hybrid":
        raise InputError("plain PPO has no shaping to certify; use method hybrid")
    keep_compiled_programs()
    task = task_for(config, parts)
    guided, recording = assemble(config, parts, task)
    assert recording is not None
    guided, _ = with_trained_oracle(config, guided)
    training = jax.tree.map(lambda leaf: leaf[: config.layouts], task.starts)
    guided = guided.replace(task=task.replace(starts=training))
    numbers: tuple[Any, ...] = config.gamma, 1.0, config.scale, config.period, config.budget
    graph = enumerate_states(guided, Knobs(*numbers))
    with jax.enable_x64(True):
        reward, change = jax.tree.map(_widened, (graph.reward, graph.change))
        successor, goes_on = np.maximum(graph.successor, 0), graph.successor != ENDED
        true, shaped = (
            MDP(jnp.asarray(successor[..., None]), jnp.asarray(goes_on[..., None]), r)
            for r in (reward, guided.shaped(reward, change, Knobs(*numbers)))
        )
        solution = compare(
            true, shaped, config.scale * np.asarray(change.before[:, 0]), config.gamma
        )
    return Certificate(
        env=config.env,
        shaping=config.shaping,
        guide=recording.sources,
        problem=_problem(config),
        start_states=graph.starts,
        env_states=graph.env_states,
        augmented_states=len(graph.rows),
        shortest_solution=_shortest_solution(graph),
        actions_agree=bool(solution.agrees.all()),
        max_error=solution.max_error,
        return_lost=float(solution.lost[: graph.starts].mean()),
        most_return_lost=float(solution.lost[: graph.starts].max()),
        invariant=solution.invariant,
        witness=None if solution.invariant else find_witness(guided.task, graph, solution),
    )
