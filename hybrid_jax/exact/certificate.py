"""`certify`: does shaping change the optimal policy of a real task, under a given guide?"""

import dataclasses
from pathlib import Path
from typing import Any

import jax
import numpy as np

from hybrid_jax.backend.cache import keep_compiled_programs
from hybrid_jax.config import Config
from hybrid_jax.entry import entry_point
from hybrid_jax.errors import one_line
from hybrid_jax.exact.comparison import Problem, compare
from hybrid_jax.exact.enumeration import Graph, enumerate_states
from hybrid_jax.exact.iteration import Dynamics
from hybrid_jax.exact.subjects import DRAWS, of_run, of_settings
from hybrid_jax.exact.witness import Witness, find_witness
from hybrid_jax.guidance.guided import Guided, ShapingSettings


@dataclasses.dataclass(frozen=True)
class Certificate:
    """The verdict on one task and guide, with the evidence for it."""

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
    witness: Witness | None  # None if the optimal actions agree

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
            f"  true return lost by the shaped optimum: {self.return_lost:.4g} on average "
            f"over first states, {self.most_return_lost:.4g} at most",
            "The problem solved:",
            *(f"  {sentence}" for sentence in self.problem),
        ]
        if self.witness:
            lines += str(self.witness).splitlines()
        elif not self.invariant:
            lines.append("Only the values differ: the optimal actions are the same in every state.")
        return "\n".join(map(one_line, lines))


def _describe(config: Config, layouts: int) -> list[str]:
    """Sentences that say exactly which problem is solved."""
    counters = [
        f"{name} = {value}" for name, value in (("H", config.period), ("B", config.budget)) if value
    ]
    return [
        f"Every state reachable from reset seeds 0 to {layouts - 1}, fully observed.",
        f"Discount {config.gamma}, c = {config.scale}, h = 1, oracle: {config.oracle}.",
        "No time limit, and every step as at time 0, so that no reward shrinks with time.",
        f"Replanning at {' and '.join(counters)}, with the counters in the state."
        if counters
        else "No replanning.",
    ]


def _shortest_solution(graph: Graph) -> dict[str, float] | None:
    """The fewest steps that win, over the first states that can be won."""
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


def _problem(graph: Graph, guided: Guided, settings: ShapingSettings) -> Problem:
    """The enumerated states as an MDP, with F from training's own shaping function in float64."""

    def widened(array: np.ndarray) -> np.ndarray:
        return array if array.dtype == bool else array.astype(np.float64)

    change = jax.tree.map(widened, graph.change)
    bonus = np.asarray(guided.shaped(np.zeros_like(change.before), change, settings))  # type: ignore[arg-type]
    state, action = np.indices(bonus.shape).reshape(2, -1)
    dynamics = Dynamics(
        bonus.shape,
        state,
        action,
        graph.successor.ravel(),
        np.ones(bonus.size),
        float(settings.gamma),
    )
    potential = float(settings.scale) * np.asarray(change.before)[:, 0]
    return Problem(dynamics, graph.reward.astype(float).ravel(), bonus.ravel(), potential)


@entry_point
def certify(config: Config | str | Path | None = None, **settings: Any) -> Certificate:
    """Solves a task with and without shaping, over every state that can be reached.

    Args:
        config: a `Config`, a YAML file, or a run folder, whose last guide is then certified for
            the run's first seed or for `seed`. Replanning is off, unless a `Config` or a file is
            given. With `Facts` or on BabyAI, the step to work on is chosen anew at every step.
        **settings: as for `train`; they override `config`.

    Returns:
        The verdict `invariant`, and a `witness` if shaping changes the optimal actions.

    Example:
        >>> certify(env="MiniGrid-DoorKey-5x5-v0", scores="random", scale=20).invariant
        True
    """
    keep_compiled_programs()
    if isinstance(config, str | Path) and Path(config).expanduser().is_dir():
        config, guided, sources = of_run(config, settings)
    else:
        config, guided, sources = of_settings(config, settings)
    shaping = ShapingSettings(config.gamma, 1.0, config.scale, config.period, config.budget)
    layouts = config.layouts or DRAWS
    graph = enumerate_states(guided, shaping, layouts)
    solution = compare(_problem(graph, guided, shaping))
    return Certificate(
        env=config.env,
        shaping=config.shaping,
        guide=sources,
        problem=_describe(config, layouts),
        start_states=graph.starts,
        env_states=graph.env_states,
        augmented_states=len(graph.rows),
        shortest_solution=_shortest_solution(graph),
        actions_agree=bool(solution.agrees.all()),
        max_error=solution.max_error,
        return_lost=float(solution.lost[: graph.starts].mean()),
        most_return_lost=float(solution.lost[: graph.starts].max()),
        invariant=solution.invariant,
        witness=find_witness(guided.task, graph, solution),
    )
