"""The one place that chooses a concrete task. The rest of the package knows only the protocols."""

import dataclasses
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np

from hybrid_envs.babyai import captioner as missions
from hybrid_envs.babyai.pools import quietly
from hybrid_envs.babyai.task import MissionTask
from hybrid_envs.captions import Captioner
from hybrid_envs.checks import check_shapes
from hybrid_envs.errors import UnknownTask
from hybrid_envs.facts import Facts
from hybrid_envs.goals import GoalTask
from hybrid_envs.interface import Interface
from hybrid_envs.loading import LAYOUTS, find, recorded_interface
from hybrid_envs.minigrid.building import FaramaTask
from hybrid_envs.minigrid.captioner import GridCaptioner, agenda_of, span_of, uncovered_share
from hybrid_envs.minigrid.families import FAMILIES
from hybrid_envs.minigrid.searching import SearchingCaptioner, with_guesses
from hybrid_envs.minigrid.task import GridTask
from hybrid_envs.mixture import MixedCaptioner, MixedInstructor, Mixture
from hybrid_envs.names import Names, milestone_named
from hybrid_envs.planning import Agenda
from hybrid_envs.sampling import usual_reward
from hybrid_envs.sources import Source
from hybrid_envs.task import Task
from hybrid_jax.config import GUIDE_SETTINGS, MOST_LAYOUTS, MOST_SCALE, SETTINGS, Config
from hybrid_jax.conflicts import check_suits_missions
from hybrid_jax.defaults import (
    STANDALONE_BUDGET,
    STEPS,
    defaults_for,
    defaults_with_facts,
    defaults_with_missions,
)
from hybrid_jax.entry import entry_point
from hybrid_jax.errors import InputError

CUSTOM = "custom:"  # begins `Config.env` when the task is a Python object
SHIPPED_BELIEFS = "Craftax-Classic"  # the guide of the one task that comes with Facts
UNCOVERED = 0.1  # the share of layouts beyond our plans at which a run is warned
NAMING_SAMPLE = 256  # layouts on which a mission is checked to name what `planes` marks
FACTS_SPAN = "facts_span"  # its key in a run's record of the task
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
    try:
        return find(name)
    except UnknownTask:
        raise InputError(
            f"the run's task {name} is not registered; import its module first, or give the "
            f"task again as --env MODULE:{name}"
        ) from None


def name_of(source: Source) -> str:
    """The task as `Config.env` names it."""
    return source.env_id or CUSTOM + source.name


def facts_of(source: Source, captioner: Captioner | Facts | None) -> Facts | None:
    """The `Facts` that describe a run's task: the user's, or else those that come with it."""
    chosen = source.facts if captioner is None else captioner
    return chosen if isinstance(chosen, Facts) else None


def _implied(source: Source, standalone: bool) -> dict[str, Any]:
    """The settings that come with a task. Several tasks get the sum of their budgets."""
    members = source.members or (source,)
    steps = sum(member.settings.get("steps", STEPS) for member in members)
    implied = {**source.settings, "steps": steps * (STANDALONE_BUDGET if standalone else 1)}
    scales = any(member.settings.get("scale_observations") for member in members)
    if standalone and source.is_grid:
        implied["observation"] = source.observations[0]
        scales = source.observations[0] == "own"
    if source.members:
        implied["eval_episodes"] = len(members) * SETTINGS["eval_episodes"].default
        layouts = sum(member.settings.get("layouts", LAYOUTS) for member in members)
        implied |= {"layouts": min(layouts, MOST_LAYOUTS)} if source.is_grid else {}
    implied |= {"scale_observations": True} if scales else {}
    return implied


def with_defaults(
    config: Config, source: Source, captioner: Captioner | Facts | None, first: Mapping[str, Any]
) -> Config:
    """`config` with every setting filled in: from `first`, or else for its task and method."""
    given = {**first, **config.given}
    has_captioner = captioner is not None or source.facts is not None
    asked = [name for name in GUIDE_SETTINGS if name in config.given]
    wants_guide = source.is_grid or has_captioner or asked
    method = given.get("method", "hybrid" if wants_guide else "ppo")
    standalone = given.get("standalone", False)
    defaults = defaults_for(source.is_grid, given | {"method": method})
    if method == "hybrid" and (facts := facts_of(source, captioner)):
        defaults |= defaults_with_facts(given, bool(facts.distances) and not source.is_grid)
    if source.has_missions:
        defaults |= defaults_with_missions(given, method == "hybrid" and not has_captioner)
    config = config.filled(defaults | _implied(source, standalone) | dict(first))
    if not source.is_grid and method == "hybrid" and not has_captioner:
        remedy = f"leave out {asked[0]} and use method ppo" if asked else "use method ppo"
        raise InputError(f"{source.name} {NO_CAPTIONER}; or {remedy}")
    if source.members and (captioner is not None or config.goal):
        raise InputError("a captioner or a goal is for one task, and env names several")
    if config.distance != "walking" and has_captioner:
        raise InputError("distance is a setting of our captioner for grids, which is not in use")
    if source.has_missions and method == "hybrid" and not has_captioner:
        check_suits_missions(config)
    return config


def _check_fits(config: Config, source: Source) -> None:
    if config.observation not in source.observations:
        allowed = " or ".join(source.observations)
        name = source.name if source.is_grid else f"{source.name} is no grid, and"
        raise InputError(
            f"{name} has no observation {config.observation}, which this run reads; it can only be "
            f"{allowed}"
        )
    if config.eval_episodes < len(source.members):
        raise InputError(f"{len(source.members)} tasks need at least as many evaluation episodes")


def _with_kinds(task: GridTask, kinds: Sequence[int], name: str) -> GridTask:
    """`task` with the planes of a stored run."""
    fitted = task.replace(kinds=tuple(kinds))
    if task.observation == "planes" and not {*task.encoding.bits} <= {*fitted.encoding.bits}:
        raise InputError(
            f"{name} has things for which that run's view has no plane; a run with standalone "
            "fits every MiniGrid task"
        )
    return fitted


def _with_our_captioner(
    task: GridTask, config: Config, span: int, is_tested: bool
) -> tuple[GridTask, Any]:
    """A `span` of 0 is still to be measured. `is_tested` says that our plans cover the task."""
    if isinstance(task, MissionTask):
        span = missions.span_of(task, config.standalone)
        return task, missions.MissionCaptioner(span, config.standalone)
    is_tested, span = is_tested or bool(span), span or span_of(task)
    if not is_tested and (share := uncovered_share(task)) > UNCOVERED:
        name = config.env.removeprefix(CUSTOM)
        warnings.warn(
            f"in {share:.0%} of {name}'s layouts, our plans open no way to the target, "
            "as they cover only one locked door; a captioner of your own can cover the rest",
            stacklevel=1,
        )
    if config.standalone and isinstance(task, FaramaTask):
        layouts, starts = jax.device_get((task.layouts, task.starts))
        layouts, starts, count = with_guesses(layouts, starts, task.source.scenes)
        if count > 1:
            task = jax.device_put(task.replace(layouts=layouts, starts=starts))
            return task, SearchingCaptioner(task.family, span, config.distance, count)
    return task, GridCaptioner(task.family, span, config.distance)


def _members(task: Task) -> Sequence[Any]:
    task = task.task if isinstance(task, GoalTask) else task
    return task.tasks if isinstance(task, Mixture) else [task]


def load_task(
    config: Config,
    source: Source,
    captioner: Any,
    record: Mapping[str, Any] | None = None,
    layouts: int | None = None,
    quiet: bool = False,
) -> tuple[Task, Any]:
    """The task, and its captioner if it has one.

    `record` is what `record_of` gave for a stored run, or a part of that. The task is then only
    evaluated, unless it is given a number of `layouts`.
    """
    _check_fits(config, source)
    record = record or {}
    is_known = source.is_tested and ("span" in record or config.method == "ppo")
    layouts = layouts or (1 if record and is_known else config.layouts or 0)
    with quietly(quiet):
        task = source.load(layouts, config.eval_episodes, config.observation)
    if captioner is not None or not source.is_tested:
        check_shapes(task, captioner)
    captioner = source.facts if captioner is None else captioner
    if source.is_grid:
        grids, ours = [], []
        spans = np.broadcast_to(record.get("span", 0), len(_members(task))).tolist()
        for grid, span in zip(_members(task), spans, strict=True):
            grid = _with_kinds(grid, record.get("kinds", grid.kinds), source.name)
            if captioner is None and config.method == "hybrid":
                grid, own = _with_our_captioner(grid, config, span, source.is_tested)
                ours.append(own)
            grids.append(grid)
        task = task.replace(tasks=tuple(grids)) if source.members else grids[0]
        if ours:
            mix = MixedInstructor if source.has_missions else MixedCaptioner
            captioner = mix(tuple(ours)) if source.members else ours[0]
    if config.goal and isinstance(captioner, Facts) and captioner is not source.facts:
        goal = names_of(captioner, task, config.goal).goal
        return GoalTask(task, captioner, str(goal)), captioner
    return task.with_goal(config.goal) if config.goal else task, captioner


def record_of(config: Config, task: Task, captioner: Any) -> dict[str, Any]:
    """What `load_task` read from the whole pool, and what `load_policy` needs of the task."""
    record: dict[str, Any] = {"interface": None}
    is_grid = isinstance(first := _members(task)[0], GridTask)
    if is_grid:
        record["kinds"] = list(first.kinds)
    if isinstance(captioner, MixedCaptioner | MixedInstructor):
        record["span"] = [each.span for each in captioner.captioners]
    elif is_grid and captioner:
        record["span"] = captioner.span
    # A grid's usual view takes time to check, and `load_policy` does that if it is asked to.
    is_plain = config.method == "ppo" and config.observation == "own"
    if config.standalone or (is_plain and not isinstance(task, Mixture)):
        record["interface"] = task.interface().record
    return record


def record_for_another(record: Mapping[str, Any]) -> dict[str, Any]:
    """The part of a run's record that shapes its network's inputs on any task."""
    kept = {name: record[name] for name in ("kinds", FACTS_SPAN) if name in record}
    return kept | {"interface": None}


def interface_of(config: Config, source: Source | None, record: Mapping[str, Any]) -> Interface:
    """How a stored run's policy meets `source`, or without one, the task of its `record`."""
    if source is None:
        return recorded_interface(record["interface"])
    config = config.replace(method="ppo", goal=None, eval_episodes=NAMING_SAMPLE)
    return load_task(config, source, None, record, 1)[0].interface()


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
    if not captioner and source.has_missions:
        return missions.agenda()
    layouts = 1 if captioner or source.is_tested else LAYOUTS
    task: Any = source.load(layouts, 0, source.settings.get("observation", "planes"))
    if not captioner:
        each = tuple(GridCaptioner(grid.family, 1) for grid in _members(task))
        return (MixedCaptioner(each) if source.members else each[0]).agenda()
    check_shapes(task, captioner)
    return captioner.agenda()


def built_in_agendas() -> list[Agenda]:
    """The agenda of every family of tasks that has a captioner of ours."""
    return [*map(agenda_of, FAMILIES.values()), missions.agenda()]
