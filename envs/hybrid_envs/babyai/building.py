"""From a BabyAI level to the task that reproduces it, and can follow its episodes."""

import dataclasses
from typing import Any

import jax
import numpy as np
from flax import struct
from minigrid.envs.babyai.core import verifier as theirs
from minigrid.envs.babyai.core.roomgrid_level import RoomGridLevel

from hybrid_envs.babyai import pools, reading
from hybrid_envs.babyai.interface import MissionInterface
from hybrid_envs.babyai.reading import Episodes
from hybrid_envs.babyai.rooms import MOST_ROOMS
from hybrid_envs.babyai.routes import WIDEST
from hybrid_envs.babyai.task import MissionTask
from hybrid_envs.babyai.verifier import Mission, MissionWorld
from hybrid_envs.errors import TaskError
from hybrid_envs.interface import Interface
from hybrid_envs.minigrid import cells, farama, replay
from hybrid_envs.minigrid.building import check_same_view, check_seeded, class_and_options
from hybrid_envs.minigrid.full_view import FULL
from hybrid_envs.minigrid.interface import GridInterface
from hybrid_envs.minigrid.mirror import THINGS, Following
from hybrid_envs.minigrid.scenes import padded
from hybrid_envs.minigrid.world import Layouts
from hybrid_envs.task import EVALUATION_SEED

KINDS = tuple(sorted((cells.UNSEEN, cells.WALL, *cells.DOORS, *cells.PORTABLE)))
LAYOUTS = 16_384  # in a pool, unless another size is asked for
REPLAYED = range(64)  # the reset seeds on which a level of a user's is checked


def is_level(env: Any) -> bool:
    return isinstance(env, RoomGridLevel)


def budget(env: Any) -> int:
    """The steps that a level gets by default."""
    return 1_000_000 if env.num_rows * env.num_cols == 1 else 2_000_000


def is_faramas(env: Any) -> bool:
    """Whether a level is of one of Farama's own classes, with nothing replaced."""
    is_changed = any(
        callable(value) and hasattr(type(env), name) for name, value in vars(env).items()
    )
    return type(env).__module__.startswith("minigrid.") and not is_changed


@dataclasses.dataclass(frozen=True)
class _Original:
    """A level to copy, and the kinds found to share its rules. All compare as equal."""

    env: Any = dataclasses.field(compare=False)
    replayed: set[tuple] = dataclasses.field(compare=False, default_factory=set)


class Level(MissionTask):
    source: _Original = struct.field(pytree_node=False)

    def interface(self) -> Interface:
        width = self.layouts.size.view
        if self.observation == FULL:
            return MissionInterface(width)
        return GridInterface(width, self.observation, self.kinds)

    def original(self) -> Any:
        return farama.private_copy(self.source.env)

    def mirror(self, env: Any) -> "LevelMirror":
        env = farama.unwrap(env)
        self.check_same_rules(env)
        return LevelMirror(self, env)

    def present_state(self, env: Any) -> tuple[Layouts, MissionWorld]:
        """The layout of an unwrapped level, and its state as a batch of one."""
        self.check_same_rules(env)
        if env.step_count:
            raise TaskError("a BabyAI episode can be taken over only right after its reset")
        episode = reading.as_batch(reading.read(env, farama.things_of(env)))
        own = level_of(env, reading.joined([episode], self.starts.what.shape[1]), 1, FULL)
        return own.layouts, own.starts

    def check_same_rules(self, env: Any) -> None:
        if not is_level(env):
            raise TaskError(f"this environment is a {type(env).__name__}, and no BabyAI level")
        check_same_view(env, self.source.env)
        _check_supported(env)
        if not is_faramas(env) and (kind := class_and_options(env)) not in self.source.replayed:
            check_rules(env)
            self.source.replayed.add(kind)


class LevelMirror(Following):
    """The episode that an unwrapped level is in."""

    def __init__(self, task: Level, env: Any) -> None:
        super().__init__(env)
        own = level_of(env, self._episode(), 1, task.observation)
        self.task = jax.device_put(own.replace(starts=None, kinds=task.kinds))

    def _episode(self) -> Episodes:
        return reading.joined([reading.as_batch(reading.read(self._env, self._things))], THINGS)

    def read(self) -> MissionWorld:
        worlds = _worlds(self._episode(), np.zeros(1, np.int32))
        return jax.tree.map(lambda leaf: leaf[0], worlds)


def _worlds(episodes: dict[str, Any], layout: Any) -> Any:
    def fields(kind: Any) -> dict[str, Any]:
        return {name: episodes[name] for name in kind.__dataclass_fields__ if name in episodes}

    mission = Mission(**fields(Mission))
    return MissionWorld(
        layout=layout, mission=mission, noted=episodes["where"], **fields(MissionWorld)
    )


def level_of(env: Any, episodes: Episodes, pool_size: int, observation: str) -> Level:
    """The task with these first states, of which `pool_size` are training's."""
    rows: dict[bytes, int] = {}
    layout = np.array(
        [rows.setdefault(x.tobytes(), len(rows)) for x in episodes["terrain"]], np.int32
    )
    terrain = episodes["terrain"][np.unique(layout, return_index=True)[1]]
    kinds = {*np.unique(terrain >> 3).tolist(), *np.unique(episodes["what"] >> 3).tolist()}
    if kinds - {*KINDS, cells.EMPTY}:
        raise TaskError("a BabyAI level may hold walls, doors, keys, balls and boxes, and no more")
    size: Any = farama.size_of(env)
    floors = ((terrain == cells.FLOOR) << np.arange(size.width)).sum(axis=-1).astype(np.uint32)
    arrays: dict[str, Any] = {
        "layouts": Layouts(padded(terrain, size).reshape(len(terrain), -1), None, None, None, size),  # type: ignore[arg-type]
        "starts": _worlds(episodes, layout),
        "time_limit": episodes["time_limit"].max(),
        "floors": floors,
    }
    return Level(
        **arrays,
        pool_size=pool_size,
        family=None,
        see_through=bool(env.see_through_walls),
        kinds=KINDS,
        observation=observation,
        room_size=env.room_size,
        source=_Original(env),
    )


def _check_supported(env: Any) -> None:
    if theirs.use_done_actions:
        raise TaskError("BABYAI_DONE_ACTIONS changes the verifier, and is not supported; unset it")
    if env.width > WIDEST or env.num_rows * env.num_cols > MOST_ROOMS:
        raise TaskError(f"a BabyAI level may be {WIDEST} cells wide, and have {MOST_ROOMS} rooms")


def check_rules(env: Any) -> None:
    """Raises `TaskError` unless episodes played in a user's level go as BabyAI's rules say."""
    check_seeded(env)
    task = level_of(env, reading.draw(env, REPLAYED), len(REPLAYED), "planes")
    played = replay.record(env, REPLAYED)
    if difference := replay.first_difference(task, played, [episode.seed for episode in played]):
        raise TaskError(
            f"{type(env).__name__} does not follow BabyAI's rules: {difference}. Other rules have "
            "to be written in JAX, as a hybrid_envs.Task"
        )


def load_level(
    env: Any, env_id: str | None, layouts: int, held_out: int, observation: str
) -> Level:
    """The task of an unwrapped level. `env_id` is given if it is one of Farama's, as registered."""
    _check_supported(env)
    if not is_faramas(env):
        check_rules(env)
    seeds = range(layouts), range(EVALUATION_SEED, EVALUATION_SEED + held_out)
    return level_of(env, pools.pool(env, env_id, seeds), layouts, observation)
