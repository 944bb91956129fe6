"""A task that has been recognised, and is still to be loaded."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from hybrid_envs.errors import TaskError
from hybrid_envs.facts import Facts
from hybrid_envs.mixture import Mixture, share_of
from hybrid_envs.task import Task

MOST_TASKS = 16  # in one run; each adds to the compiled program

type Loader = Callable[[int, int, str], Task]  # (pool size, held-out states, observation) -> task


@dataclasses.dataclass(frozen=True)
class Source:
    """A task that has been recognised. Loading it, which may take seconds, is still to come."""

    env_id: str | None  # None if only the object gives it back
    env: Any
    load: Loader
    is_grid: bool = False
    has_missions: bool = False  # a grid whose episodes each say what wins, as BabyAI's do
    is_tested: bool = False  # a built-in task, which needs no check and no pool to be read
    # For a task that the user wrote or set up: the objects and values that tell it from others.
    identity: tuple[Any, ...] = ()
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # that it implies
    facts: Facts | None = None  # for a task that comes with them
    # Those that it can give. The first is read from nothing but the environment's own.
    observations: tuple[str, ...] = ("own",)
    members: tuple["Source", ...] = ()  # of several tasks in one

    @property
    def name(self) -> str:
        return self.env_id or type(self.env).__name__


def _sort(source: Source) -> tuple:
    return source.is_grid, source.has_missions, source.observations


def mixed(sources: Sequence[Source]) -> Source:
    """One task of all these. Each gets its share of a pool and of evaluation's episodes."""
    first, names = sources[0], [source.name for source in sources]
    for source in sources[1:]:
        if _sort(source) != _sort(first):
            raise TaskError(f"{first.name} and {source.name} have different observations")

    def load(layouts: int, held_out: int, observation: str) -> Task:
        sizes = share_of(layouts, len(names)), share_of(held_out, len(names))
        tasks: list[Any] = [source.load(*sizes, observation) for source in sources]
        if first.is_grid:
            kinds = tuple(sorted({kind for task in tasks for kind in task.kinds}))
            tasks = [task.replace(kinds=kinds) for task in tasks]
        return Mixture.of(tasks, names)

    return dataclasses.replace(
        first,
        env_id=",".join(names),
        load=load,
        is_tested=all(source.is_tested for source in sources),
        identity=tuple(each for source in sources for each in source.identity),
        members=tuple(sources),
    )
