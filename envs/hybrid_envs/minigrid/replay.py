"""The check that a user's environment follows our rules: the same episodes, played in both."""

import dataclasses
import itertools
import random
from collections.abc import Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from minigrid.core.constants import IDX_TO_COLOR, IDX_TO_OBJECT

from hybrid_envs.errors import TaskError, blaming
from hybrid_envs.minigrid import farama
from hybrid_envs.minigrid.exploring import Style, explore
from hybrid_envs.minigrid.rules import ACTION_NAMES
from hybrid_envs.minigrid.task import GridTask
from hybrid_envs.minigrid.world import World

STEPS = 12_000  # to play in all, and four times as many while no episode has been won
LONGEST_EPISODE = 2_000
STYLES = (Style(1), Style(0.7, careful=True), Style(0.3), Style(0, careful=True), Style(0))


@dataclasses.dataclass
class Episode:
    """What a user's environment did, from the reset of `seed`."""

    seed: int
    start_time: int
    images: list[np.ndarray]  # the first, and then the one after each action
    actions: list[int] = dataclasses.field(default_factory=list)
    results: list[tuple[float, bool, bool]] = dataclasses.field(default_factory=list)
    prize: Any = None  # in an episode that was won, the thing that the last action was about
    prize_names: frozenset[str] = frozenset()  # the environment's attributes that held it

    @property
    def won(self) -> bool:
        reward, terminated, _ = self.results[-1]
        return terminated and reward > 0


def _image(env: Any, observation: Any) -> np.ndarray:
    if not isinstance(observation, dict) or observation.keys() != {"image", "direction", "mission"}:
        raise TaskError(
            f"{type(env).__name__} has observations of its own; "
            "they have to be MiniGrid's image, direction and mission"
        )
    return np.array(observation["image"])


def _play(env: Any, seed: int, style: Style, rng: random.Random) -> Episode:
    first = _image(env, farama.reset(env, seed))
    if style.idle:  # so that the time limit is met, however far off it is
        env.step_count = max(env.step_count, env.max_steps - LONGEST_EPISODE)
    episode = Episode(seed, env.step_count, [first])
    longest = LONGEST_EPISODE if style.idle or style.purpose > 0.5 else LONGEST_EPISODE // 8
    for action in itertools.islice(explore(env, style, rng), longest):
        ahead = env.grid.get(*env.front_pos)
        observation, reward, terminated, truncated, _ = env.step(action)
        episode.actions.append(action)
        episode.images.append(_image(env, observation))
        episode.results.append((float(reward), bool(terminated), bool(truncated)))
        if terminated or truncated:
            if episode.won and ahead:
                episode.prize = ahead
                names = {name for name, value in vars(env).items() if value is ahead}
                episode.prize_names = frozenset(names - {"carrying"})
            break
    return episode


def record(env: Any, seeds: Sequence[int]) -> list[Episode]:
    """Episodes that win, lose, run out of time, and try each action on each sort of thing."""
    env, rng = farama.private_copy(env), random.Random(0)
    with blaming(f"playing {type(env).__name__}"):
        episodes = [_play(env, seeds[0], Style(0, idle=True), rng)]
        steps, won = len(episodes[0].actions), False
        for seed, style in zip(itertools.cycle(seeds), itertools.cycle(STYLES)):
            episodes.append(_play(env, seed, style, rng))
            steps, won = steps + len(episodes[-1].actions), won or episodes[-1].won
            if steps >= (STEPS if won else 4 * STEPS):
                break
    return episodes


def record_every_style(env: Any, seeds: Iterable[int]) -> list[Episode]:
    """An episode in each style on each of these layouts, which may hold things that are rare."""
    env, rng = farama.private_copy(env), random.Random(0)
    with blaming(f"playing {type(env).__name__}"):
        return [_play(env, seed, style, rng) for seed in seeds for style in STYLES]


@jax.jit
def _replay(task: GridTask, starts: World, episode: Any, is_first: Any, actions: Any) -> Any:
    """The images before and after each action, and its outcome, for episodes laid end to end."""

    def step(world: World, given: tuple) -> tuple[World, Any]:
        episode, is_first, action = given
        world = jax.tree.map(lambda new, old: jnp.where(is_first, new[episode], old), starts, world)
        after, outcome = task.step(world, action, jnp.zeros(2, jnp.uint32))
        return after, (jax.tree.map(lambda *both: jnp.stack(both), world, after), outcome)

    first = jax.tree.map(lambda leaf: leaf[0], starts)
    worlds, outcomes = jax.lax.scan(step, first, (episode, is_first, actions))[1]
    return jax.lax.map(jax.vmap(task.image), worlds), outcomes


def _cell(triple: np.ndarray) -> str:
    kind, colour, state = triple.tolist()
    name = IDX_TO_OBJECT.get(kind, f"object {kind}")
    if name in ("empty", "unseen"):
        return name
    state = ("open ", "closed ", "locked ")[state % 3] if name == "door" else ""
    return f"a {state}{IDX_TO_COLOR.get(colour, colour)} {name}"


def _image_difference(theirs: np.ndarray, ours: np.ndarray) -> str | None:
    if theirs.shape != ours.shape:
        return f"its image has the shape {theirs.shape}, where MiniGrid's has {ours.shape}"
    if (theirs == ours).all():
        return None
    column, row = np.argwhere((theirs != ours).any(axis=-1))[0]
    return (
        f"its image[{column}, {row}] is {_cell(theirs[column, row])}, "
        f"where MiniGrid's is {_cell(ours[column, row])}"
    )


def first_difference(task: GridTask, episodes: list[Episode], drawn: list[int]) -> str | None:
    """Where our rules first depart from `episodes`, which begin in the states `drawn`."""
    rows = [
        (number, step == 0, action)
        for number, episode in enumerate(episodes)
        for step, action in enumerate(episode.actions)
    ]
    starts = jax.tree.map(lambda leaf: leaf[np.array(drawn)], task.starts)
    starts = starts.replace(time=np.array([episode.start_time for episode in episodes], np.int32))
    images, outcomes = jax.device_get(_replay(task, starts, *np.array(rows, np.int32).T))
    differences, row = [], 0
    for episode in episodes:
        for step, (reward, *flags) in enumerate(episode.results):
            before, after = images[row + step]
            our_reward, *our_flags = (values[row + step].item() for values in outcomes[:3])
            done, found = step + 1, _image_difference(episode.images[step + 1], after)
            if not abs(reward - our_reward) < 1e-5 or flags != our_flags:
                said = "reward {:.4g}, terminated {} and truncated {}".format
                found = f"it gives {said(reward, *flags)}, not {said(our_reward, *our_flags)}"
            if step == 0 and (at_reset := _image_difference(episode.images[0], before)):
                done, found = 0, at_reset
            if found:
                differences.append((done, episode.seed, found, episode))
                break
        row += len(episode.actions)
    if not differences:
        return None
    done, seed, found, episode = min(differences, key=lambda difference: difference[:2])
    actions = " ".join(ACTION_NAMES[action] for action in episode.actions[:done][-30:])
    story = f"at step {episode.start_time + done} ({'... ' * (done > 30)}{actions})"
    return f"after reset(seed={seed}), {story if done else 'at once'} {found}"
