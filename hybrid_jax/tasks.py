"""The one place that chooses a concrete task. The rest of the package knows only the protocols."""

import dataclasses
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from hybrid_envs.captions import Captioner
from hybrid_envs.checks import check_shapes
from hybrid_envs.facts import Facts, Names, milestone_named
from hybrid_envs.goals import GoalTask
from hybrid_envs.loading import LAYOUTS, Source, find
from hybrid_envs.minigrid.captioner import GridCaptioner, agenda_of, span_of, uncovered_share
from hybrid_envs.minigrid.families import FAMILIES
from hybrid_envs.minigrid.task import GridTask
from hybrid_envs.planning import Agenda
from hybrid_envs.sampling import usual_reward
from hybrid_envs.task import Task
from hybrid_jax.config import GUIDE_SETTINGS, MOST_SCALE, Config
from hybrid_jax.defaults import defaults_for, defaults_with_facts
from hybrid_jax.entry import entry_point
from hybrid_jax.errors import InputError

CUSTOM = "custom:"  # begins `Config.env` when the task is a Python object
SHIPPED_BELIEFS = "Craftax-Classic"  # the guide of the one task that comes with Facts
UNCOVERED = 0.1  # the share of layouts beyond our plans at which a run is warned
NO_CAPTIONER = "has no captioner of its own, so a guide needs captioner=, such as Facts"


def source_of(env: Any) -> Source:
    if isinstance(env, str) and env.startswith(CUSTOM):
        raise InputError(f"{env} stands for a Python object; pass that as env= from Python")
    return env if isinstance(env, Source) else find(env)


def stored_source(name: str) -> Source | None:
    """The task that a run folder names, or None if it was a Python object. Imports no module."""
    if name.startswith(CUSTOM):
        return None
    if ":" in name:
        raise InputError(f"a stored run cannot name a module to import, as {name!r} does")
    return find(name)


def name_of(source: Source) -> str:
    """The task as `Config.env` names it."""
    return source.env_id or CUSTOM + source.name


def facts_of(source: Source, captioner: Captioner | Facts | None) -> Facts | None:
    """The `Facts` that describe a run's task: the user's, or else those that come with it."""
    chosen = source.facts if captioner is None else captioner
    return chosen if isinstance(chosen, Facts) else None


def with_defaults(config: Config, source: Source, captioner: Captioner | Facts | None) -> Config:
    """`config` with every setting filled in for its task and method."""
    has_captioner = captioner is not None or source.facts is not None
    wants_guide = source.is_grid or has_captioner or config.given.keys() & set(GUIDE_SETTINGS)
    method = config.given.get("method", "hybrid" if wants_guide else "ppo")
    defaults = defaults_for(source.is_grid, method)
    if method == "hybrid" and (facts := facts_of(source, captioner)):
        defaults |= defaults_with_facts(config.given, bool(facts.distances) and not source.is_grid)
    config = config.filled(defaults | dict(source.settings))
    if not source.is_grid:
        if method == "hybrid" and not has_captioner:
            raise InputError(f"{source.name} {NO_CAPTIONER}; or use method ppo")
        if config.observation not in source.observations:
            allowed = " or ".join(source.observations)
            raise InputError(f"{source.name} is no grid, so observation can only be {allowed}")
    if config.distance != "walking" and has_captioner:
        raise InputError("distance is a setting of our captioner for grids, which is not in use")
    return config


def load_task(
    config: Config,
    source: Source,
    captioner: Any,
    record: Mapping[str, Any] | None = None,
    layouts: int | None = None,
) -> tuple[Task, Any]:
    """The task, and its captioner if it has one.

    `record` is what `record_of` gave for a stored run. Such a task is only evaluated, unless it
    is loaded without its record or with a number of `layouts`.
    """
    layouts = layouts or (1 if record and source.is_tested else config.layouts or 0)
    task = source.load(layouts, config.eval_episodes, config.observation)
    if captioner is not None or not source.is_tested:
        check_shapes(task, captioner)
    captioner = source.facts if captioner is None else captioner
    if isinstance(task, GridTask):
        is_ours_guiding = config.method == "hybrid" and not (
            captioner or record or source.is_tested
        )
        if is_ours_guiding and (share := uncovered_share(task)) > UNCOVERED:
            warnings.warn(
                f"in {share:.0%} of {source.name}'s layouts, our plans open no way to the target, "
                "as they cover only one locked door; a captioner of your own can cover the rest",
                stacklevel=1,
            )
        record = record or {}
        task = task.replace(kinds=tuple(record.get("kinds", task.kinds)))
        span = record.get("span") or span_of(task)
        captioner = captioner or GridCaptioner(task.family, span, config.distance)
    if config.goal and isinstance(captioner, Facts) and captioner is not source.facts:
        goal = names_of(captioner, task, config.goal).goal
        return GoalTask(task, captioner, str(goal)), captioner
    return task.with_goal(config.goal) if config.goal else task, captioner


def record_of(task: Task, captioner: Captioner | None) -> dict[str, Any]:
    """What `load_task` read from the whole pool, which a run folder keeps."""
    task = task.task if isinstance(task, GoalTask) else task
    if isinstance(task, GridTask) and captioner:
        return {"kinds": list(task.kinds), "span": captioner.span}
    return {}


def with_fitting_scale(config: Config, source: Source, facts: Facts) -> Config:
    """`config` with a c that the rewards of random play do not drown."""
    task, _ = load_task(config, source, facts, layouts=64 if source.is_grid else None)
    size = np.nan_to_num(usual_reward(task, facts)) / (1 - config.gamma)
    return config.replace(scale=float(f"{min(size, MOST_SCALE):.1g}")) if size > 2 else config


def names_of(facts: Facts, task: Task, goal: str | None) -> Names:
    """The names of `facts` in `task`. The setting `goal` is where plans lead, if it is set."""
    names = facts.names(task)
    if goal is None:
        return names
    return dataclasses.replace(names, goal=milestone_named(goal, names.milestones))


@entry_point
def names_for(env: Any, captioner: Captioner | Facts | None, goal: str | None) -> Names | None:
    """What a guide made from beliefs has to cover. None for a task that `Facts` do not describe."""
    source = source_of(env)
    if (facts := facts_of(source, captioner)) is None:
        return None
    task = source.load(1, 0, source.settings.get("observation", "planes"))
    if not source.is_tested:
        check_shapes(task)
    return names_of(facts, task, goal)


@entry_point
def agenda_for(env: Any, captioner: Captioner | None) -> Agenda:
    """What a guide for `env` has to cover."""
    source = source_of(env)
    if not captioner and not source.is_grid:
        raise InputError(f"{source.name} {NO_CAPTIONER}")
    layouts = 1 if captioner or source.is_tested else LAYOUTS
    task: Any = source.load(layouts, 0, source.settings.get("observation", "planes"))
    if not captioner:
        return agenda_of(task.family)
    check_shapes(task, captioner)
    return captioner.agenda()


def built_in_agendas() -> list[Agenda]:
    """The agenda of every family of tasks that has a captioner of ours."""
    return [agenda_of(family) for family in FAMILIES.values()]
