"""Captions: the few facts about a state that index a guide's tables."""

from typing import Any, NamedTuple, Protocol

import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from hybrid_envs.minigrid.task import Task
from hybrid_envs.planning import Agenda

DONE, UNREADY, NEAREST = range(3)


class Caption(NamedTuple):
    """Where a state stands towards one subgoal."""

    done: Bool[Array, ""]  # the environment's own word that it is achieved
    distance: Int[Array, ""]  # 0 when one action is left; the captioner's `span` is "very far"
    ready: Bool[Array, ""] | bool = True  # the agent holds what it needs and nothing in its way
    sought: Int[Array, ""] | int = 0  # the cell code of the thing that it is about, or 0

    def column(self, span: int) -> Int[Array, ""]:
        """The caption's column in a table that is `NEAREST + span + 1` wide."""
        pending = NEAREST + jnp.clip(self.distance, 0, span).astype(jnp.int32)
        return jnp.where(self.done, DONE, jnp.where(self.ready, pending, UNREADY))


class Captioner(Protocol):
    """Turns states into facts. Hashable; `caption` and `situation` are pure JAX functions."""

    @property
    def span(self) -> int: ...

    def agenda(self) -> Agenda: ...

    def caption(self, task: Task, state: Any, subgoal: Int[Array, ""]) -> Caption: ...

    def situation(self, task: Task, state: Any) -> Int[Array, ""]:
        """A key of `agenda().cases`."""
