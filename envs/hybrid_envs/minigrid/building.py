"""From a Farama environment, or a user's subclass of one, to the task that reproduces it."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np
from flax import struct

from hybrid_envs.errors import TaskError
from hybrid_envs.interface import Interface
from hybrid_envs.minigrid import endings, farama, replay
from hybrid_envs.minigrid import vocabulary as sg
from hybrid_envs.minigrid.families import FAMILIES, Family, covering, inherited_family, is_built_in
from hybrid_envs.minigrid.full_view import FULL
from hybrid_envs.minigrid.interface import GridInterface, naming_of
from hybrid_envs.minigrid.mirror import FaramaMirror
from hybrid_envs.minigrid.rules import PICKUP, TOGGLE
from hybrid_envs.minigrid.scenes import build, with_missions
from hybrid_envs.minigrid.task import GridTask, kinds_in
from hybrid_envs.minigrid.world import Layouts, Scene, World, thing_in_role
from hybrid_envs.task import EVALUATION_SEED

GENERATING = {"__init__", "_gen_grid"}  # methods that a subclass replaces and keeps the rules
AGENT_SEEDS = range(64)  # the layouts replayed in an environment that an agent is given


@dataclasses.dataclass(frozen=True)
class _Original:
    """An environment to copy, and the kinds found to share its rules. All compare as equal."""

    env: Any = dataclasses.field(compare=False)
    scenes: list[Scene] = dataclasses.field(compare=False, repr=False)  # of the task's first states
    replayed: set[tuple] = dataclasses.field(compare=False, default_factory=set)


def class_and_options(env: Any) -> tuple:
    """What may decide an environment's rules: its class, and its plain values after one reset."""
    farama.reset(fresh := farama.private_copy(env), 0)
    plain = bool | int | float | str | None
    return type(env), *sorted((k, repr(v)) for k, v in vars(fresh).items() if isinstance(v, plain))


def check_same_view(env: Any, trained: Any) -> None:
    for option in ("agent_view_size", "see_through_walls"):
        if (given := getattr(env, option)) != (own := getattr(trained, option)):
            raise TaskError(f"this environment has {option}={given}, and the task has {own}")


class FaramaTask(GridTask):
    """A grid task that reproduces an environment, and can follow its episodes."""

    source: _Original = struct.field(pytree_node=False)

    def observing(self, observation: str) -> "FaramaTask":
        if observation != FULL:
            return self.replace(observation=observation)
        missions = [scene.mission for scene in self.source.scenes]
        layouts, starts = with_missions(self.layouts, self.starts, missions)
        return self.replace(observation=FULL, layouts=layouts, starts=starts)

    def interface(self) -> Interface:
        naming = None
        if self.observation == "planes":
            told, _ = jax.vmap(thing_in_role, (None, 0, None))(
                self.layouts, self.starts, self.family.told
            )
            missions = [scene.mission for scene in self.source.scenes]
            naming = naming_of(np.asarray(self.starts.what), np.asarray(told), missions)
        return GridInterface(self.layouts.size.view, self.observation, self.kinds, naming)

    def original(self) -> Any:
        return farama.private_copy(self.source.env)

    def mirror(self, env: Any) -> FaramaMirror:
        env = farama.unwrap(env)
        self.check_same_rules(env)
        return FaramaMirror(self, env)

    def present_state(self, env: Any) -> tuple[Layouts, World]:
        """The layout of an unwrapped environment, and its state as a batch of one."""
        self.check_same_rules(env)
        scene = farama.read(env, self.family, farama.things_of(env))
        return build([scene], self.layouts.size, things=self.starts.what.shape[1])

    def check_same_rules(self, env: Any) -> None:
        """Raises `TaskError` unless `env` differs from this task only in layouts and time limit."""
        trained = self.source.env
        name, own_name = type(env).__name__, type(trained).__name__
        check_same_view(env, trained)
        if is_tested(env) and is_tested(trained):
            if inherited_family(env) != inherited_family(trained):
                raise TaskError(f"this environment is a {name}, and the task is a {own_name}")
        elif (kind := class_and_options(env)) not in self.source.replayed:
            _replayed(env, [self.family], AGENT_SEEDS, replay.record(env, AGENT_SEEDS))
            self.source.replayed.add(kind)


@dataclasses.dataclass(frozen=True)
class _Prize:
    """Tells which thing wins: the one that an attribute holds, or else one of a sort."""

    attribute: str | None
    type: str
    colour: str | None

    def __call__(self, env: Any, thing: Any) -> bool:
        if self.attribute:
            return thing is getattr(env, self.attribute, None)
        return thing.type == self.type and self.colour in (None, thing.color)


def _families_to_try(env: Any, episodes: list[replay.Episode]) -> Iterator[Family]:
    """The ways of winning that `env` may have: its parent class's, and what its wins suggest."""
    if inherited := inherited_family(env):
        yield inherited
    wins = [episode for episode in episodes if episode.prize]
    last_actions = {episode.actions[-1] for episode in wins}
    if last_actions in ({PICKUP}, {TOGGLE}):
        names = frozenset.intersection(*(episode.prize_names for episode in wins))
        colours = {episode.prize.color for episode in wins}
        colour = colours.pop() if len(colours) == 1 else None
        prize = _Prize(min(names, default=None), wins[0].prize.type, colour)
        if last_actions == {PICKUP}:
            yield Family("", "", sg.FETCH.name, endings.on_pickup, prize)
            yield Family("", "", sg.FETCH.name, endings.on_first_pickup, prize)
        elif prize.type == "door":
            farama.reset(fresh := farama.private_copy(env), wins[0].seed)
            locked = any(prize(fresh, x) and x.is_locked for x in farama.things_of(fresh))
            yield Family(
                "", "", (sg.UNLOCK if locked else sg.OPEN_TARGET).name, endings.on_open, prize
            )
    elif not inherited or inherited.ending is not endings.on_goal:
        yield FAMILIES["Empty"]


def _drawn(env: Any, family: Family, seeds: Sequence[int], sorts: dict | None = None) -> FaramaTask:
    """The task with the first state of each of `seeds`, all counted as training's."""
    scenes, drawn = farama.draw_scenes(env, family, seeds, sorts)
    layouts, distinct = build(scenes, farama.size_of(env))
    starts = jax.tree.map(lambda leaf: leaf[drawn], distinct)
    see_through = bool(env.see_through_walls)
    return FaramaTask(
        layouts=layouts,
        starts=starts,
        time_limit=np.int32(env.max_steps),  # type: ignore[arg-type]
        pool_size=len(seeds),
        family=family,
        see_through=see_through,
        kinds=kinds_in(layouts, starts, see_through),
        observation="planes",
        source=_Original(env, [scenes[row] for row in drawn]),
    )


def _replayed(
    env: Any, families: Sequence[Family], seeds: Sequence[int], episodes: list[replay.Episode]
) -> FaramaTask:
    """The task of the first of `families` that gives `episodes`, or else a `TaskError`."""
    name, reasons = type(env).__name__, []
    rows = {seed: row for row, seed in enumerate(seeds)}
    for family in families:
        sorts: dict[tuple, int] = {}
        try:
            task = _drawn(env, family, seeds, sorts)
        except TaskError as error:
            reasons.append(str(error))
            continue
        played = episodes + replay.record_every_style(env, sorted(set(sorts.values())))
        difference = replay.first_difference(task, played, [rows[e.seed] for e in played])
        if difference:
            reasons.append(f"{name} does not follow MiniGrid's rules: {difference}")
            continue
        own_rules = sorted(farama.replaced_methods(env) - GENERATING)
        if own_rules and not any(episode.won for episode in episodes):
            raise TaskError(
                f"{name} replaces {own_rules[0]}, and none of {len(episodes)} episodes played "
                "in it was won, so its reward cannot be checked"
            )
        return task
    raise TaskError(f"{reasons[0]}. Other rules have to be written in JAX, as a hybrid_envs.Task")


def check_seeded(env: Any) -> None:
    env, layouts = farama.private_copy(env), []
    for seed in (*range(8), *range(8)):
        farama.reset(env, seed)
        layouts.append((env.grid.encode().tobytes(), *env.agent_pos, env.agent_dir))
    if layouts[:8] != layouts[8:]:
        raise TaskError(
            f"{type(env).__name__} gives different layouts for one reset seed, so no run could be "
            "repeated; draw them with self.np_random or self._rand_int"
        )


def is_tested(env: Any) -> bool:
    """Whether `env` is of one of Farama's classes that our tests replay, with nothing replaced."""
    return is_built_in(type(env)) and not farama.replaced_methods(env)


def load_farama_task(env: Any, layouts: int, held_out: int, replays: bool) -> FaramaTask:
    """The task of an unwrapped environment, with `layouts + held_out` first states.

    With `replays`, its way of winning is read from episodes, and our rules must reproduce those.
    """
    seeds = [*range(layouts), *range(EVALUATION_SEED, EVALUATION_SEED + held_out)]
    if replays:
        check_seeded(env)
        episodes = replay.record(env, seeds)
        task = _replayed(env, list(_families_to_try(env, episodes)), seeds, episodes)
        task.source.replayed.add(class_and_options(env))
        roles = task.layouts.roles[task.starts.layout[:layouts]]
        task = task.replace(family=covering(task.family, np.asarray(roles)))
    else:
        family = inherited_family(env)
        assert family is not None
        task = _drawn(env, family, seeds)
    return task.replace(pool_size=layouts)
