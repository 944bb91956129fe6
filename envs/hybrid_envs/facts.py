"""What can be seen in a task, by name. Facts hold no order, dependency or reward."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from hybrid_envs.errors import TaskError, blaming
from hybrid_envs.names import LONGEST_MANUAL, Names, milestone_named
from hybrid_envs.task import Task

KINDS = ("milestones", "holdings", "distances")
MOST_NAMES = 128  # of each kind
LONGEST_NAME = 200

type Reader = Callable[[Any], Mapping[str, Any]]


class Sight(NamedTuple):
    """The facts of one state, in the order of their `Names`."""

    milestones: Bool[Array, "milestone"]
    holdings: Float[Array, "holding"]
    distances: Float[Array, "place"]  # infinite for a place that is not in sight


@dataclasses.dataclass(frozen=True, kw_only=True)
class Facts:
    """Names for what can be seen in a task, and a description of it in prose.

    Each function is a pure JAX function from a state to a dict of single values. The state is a
    gymnax task's own, a `navix.states.State`, or for MiniGrid a `ReadableWorld`.

    Attributes:
        milestones: flags for the things that can be achieved. One counts as reached from the
            first step on which its flag is set to the end of the episode.
        holdings: how many of each thing the agent has.
        distances: how far away each thing is, in any unit; `jnp.inf` if it is not in sight.
        goal: the milestone that plans lead to, or None for all of them. It changes no reward.
        manual: the task's rules in prose, for the language model.
        span: the distance that counts as very far. By default, it is measured in random play.

    Example:
        facts = Facts(
            goal="open the gate",
            manual="The key lies on the shelf. You need the key to open the gate.",
            milestones=lambda s: {"take the key": s.has_key, "open the gate": s.is_open},
            holdings=lambda s: {"key": s.has_key},
            distances=lambda s: {"shelf": abs(s.x - 2), "gate": abs(s.x - 9)},
        )
    """

    milestones: Reader
    holdings: Reader | None = None
    distances: Reader | None = None
    goal: str | None = None
    manual: str | None = None
    span: float | None = None

    def __post_init__(self) -> None:
        for kind in KINDS:
            reader = getattr(self, kind)
            if not (callable(reader) or (reader is None and kind != "milestones")):
                raise TaskError(
                    f"Facts' {kind} must be a function from a state to a dict, "
                    f"not a {type(reader).__name__}"
                )
        for name in ("goal", "manual"):
            if not isinstance(value := getattr(self, name), str | None):
                raise TaskError(f"Facts' {name} must be text or None, not a {type(value).__name__}")
        is_number = isinstance(self.span, int | float | np.number)
        if not (self.span is None or (is_number and 0 < self.span < np.inf)):
            raise TaskError(f"Facts' span must be a number above 0, not {self.span!r}")
        if len(self.manual or "") > LONGEST_MANUAL:
            raise TaskError(f"a manual can have at most {LONGEST_MANUAL:,} characters")

    def read(self, kind: str, task: Task, state: Any) -> dict[str, Array]:
        """The facts of one of `KINDS` in `state`, sorted by name."""
        if (reader := getattr(self, kind)) is None:
            return {}
        with blaming(f"the function for Facts' {kind}"):
            return _checked(kind, reader(task.own_state(state)))

    def sight(self, task: Task, state: Any) -> Sight:
        """The facts of `state` as arrays."""
        flags, counts, distances = (list(self.read(kind, task, state).values()) for kind in KINDS)
        return Sight(
            jnp.array(flags, bool),
            jnp.array(counts, jnp.float32),
            jnp.array(distances, jnp.float32),
        )

    def names(self, task: Task) -> Names:
        """What the functions call things in `task`. Raises `TaskError` if they do not fit it."""

        def read_all(task: Task, key: Array) -> list[dict[str, Array]]:
            state = task.reset(key)
            return [self.read(kind, task, state) for kind in KINDS]

        shapes = jax.eval_shape(read_all, task, jax.ShapeDtypeStruct((2,), jnp.uint32))
        milestones, holdings, places = (tuple(sorted(named)) for named in shapes)
        if not milestones:
            raise TaskError("Facts need at least one milestone")
        goal = None if self.goal is None else milestone_named(self.goal, milestones)
        manual = "\n".join((self.manual or "").lstrip("\ufeff").strip().splitlines())
        return Names(milestones, holdings, places, goal, manual or None)


def _checked(kind: str, named: Any) -> dict[str, Array]:
    if not isinstance(named, Mapping):
        raise TaskError(f"Facts' {kind} gives a {type(named).__name__}; return a dict by name")
    if len(named) > MOST_NAMES:
        raise TaskError(f"Facts can have at most {MOST_NAMES} {kind}, not {len(named)}")
    for name, value in named.items():
        is_text = isinstance(name, str) and name.strip() and name.isprintable()
        if not is_text or len(name) > LONGEST_NAME:
            raise TaskError(
                f"Facts' {kind} must each be named by one line of at most {LONGEST_NAME} "
                f"characters, unlike {name!r:.100}"
            )
        value = jnp.asarray(value)
        if value.size != 1:
            raise TaskError(f"Facts' {kind} gives {name!r} the shape {value.shape}, not one value")
        if kind == "milestones" and jnp.issubdtype(value.dtype, jnp.floating):
            raise TaskError(f"the milestone {name!r} is a real number; give a flag, as in x > 0")
        if kind == "distances" and value.dtype == bool:
            raise TaskError(f"the distance {name!r} is a flag; give a number that is 0 when there")
    return {name: jnp.reshape(named[name], ()) for name in sorted(named)}
