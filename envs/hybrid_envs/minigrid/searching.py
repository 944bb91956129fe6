"""Captions for a policy that cannot know which of several locked rooms holds the target.

A layout then has a row for each lock that can be opened, cast as if the target lay behind it.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from hybrid_envs.captions import Guesses
from hybrid_envs.minigrid import cells
from hybrid_envs.minigrid.captioner import GridCaptioner
from hybrid_envs.minigrid.roles import locks_to_try
from hybrid_envs.minigrid.scenes import build
from hybrid_envs.minigrid.world import CARRIED, LOCK, LOCK_KEY, Layouts, Scene, World, thing_in_role

MOST_LOCKS = 8


def with_guesses(
    layouts: Layouts, starts: World, scenes: Sequence[Scene]
) -> tuple[Layouts, World, int]:
    """Layouts with a row for each guess of each start, and how many guesses that is."""
    if not ((starts.what >> 3 == cells.LOCKED).sum(axis=1) > 1).any():
        return layouts, starts, 1
    rooms = np.asarray(layouts.rooms)[starts.layout]
    locks = [locks_to_try(*pair, layouts.size.stride) for pair in zip(scenes, rooms, strict=True)]
    count = min(max(map(len, locks)), MOST_LOCKS)
    if count == 1:
        return layouts, starts, 1
    rows = [
        (scene._replace(lock=lock), beyond)
        for scene, own in zip(scenes, locks, strict=True)
        for lock, beyond in (own * count)[:count]
    ]
    guessed, worlds = build([scene for scene, _ in rows], layouts.size)
    guessed = jax.tree.map(lambda leaf: leaf[worlds.layout], guessed).replace(
        missions=jax.tree.map(lambda leaf: leaf[starts.layout].repeat(count, 0), layouts.missions),
        beyond=np.array([beyond for _, beyond in rows], np.int32),
    )
    return guessed, starts.replace(layout=count * np.arange(len(scenes), dtype=np.int32)), count


@dataclasses.dataclass(frozen=True)
class SearchingCaptioner(GridCaptioner):
    guess_count: int = 1  # the rows that each layout has

    def has_key(self, layouts: Layouts, world: World) -> Any:
        """Only the lock's own key counts, or picking up a used one would pass for progress."""
        return thing_in_role(layouts, world, LOCK_KEY)[1] == CARRIED

    def as_guessed(self, state: World, guess: Any) -> World:
        return state.replace(layout=state.layout + guess)

    def guesses(self, task: Any, state: World) -> Guesses:
        """A guess is ruled out once any door is unlocked to a room that lacks the target."""
        layouts, guesses = task.layouts, jnp.arange(self.guess_count)
        locks = jax.vmap(lambda i: thing_in_role(layouts, self.as_guessed(state, i), LOCK)[0])
        is_unlocked, beyond = (
            cells.kind(locks(guesses)) != cells.LOCKED,
            layouts.beyond[state.layout + guesses],
        )
        same_room = beyond[:, None] == beyond
        ruled_out = (beyond > 0) & (same_room & is_unlocked).any(axis=1)
        return Guesses(ruled_out, 1 / same_room.sum(axis=1))
