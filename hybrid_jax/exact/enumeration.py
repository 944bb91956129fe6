"""Every reachable state of a goal-augmented MDP, found with the step that training runs."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from hybrid_envs.spaces import Discrete
from hybrid_jax.errors import InputError
from hybrid_jax.guidance.guided import Augmented, Guided, ShapingSettings
from hybrid_jax.guidance.shaping import Change
from hybrid_jax.ppo.rollout import take

MOST_STATES = 3_000_000
MOST_BYTES = 500_000_000  # of packed states; navix's own are far larger than ours
BATCH = 2048
ENDED = -1


class Packing:
    """A state as a row of int32s, so that equal states are equal bytes."""

    def __init__(self, example: Augmented) -> None:
        self.leaves, self.structure = jax.tree.flatten(example)
        self.cuts = np.cumsum([leaf.size for leaf in self.leaves])
        self.env_width = sum(leaf.size for leaf in jax.tree.leaves(example.env))

    def pack(self, state: Augmented) -> Int[Array, "field"]:
        def bits(leaf: Array) -> Array:
            is_real = jnp.issubdtype(leaf.dtype, jnp.floating)
            return leaf.astype(jnp.float32).view(jnp.int32) if is_real else leaf.astype(jnp.int32)

        return jnp.concatenate([bits(leaf).ravel() for leaf in jax.tree.leaves(state)])

    def unpack(self, row: Int[Array, "field"]) -> Augmented:
        parts = [
            (part.view(jnp.float32) if jnp.issubdtype(like.dtype, jnp.floating) else part)
            .astype(like.dtype)
            .reshape(like.shape)
            for part, like in zip(jnp.split(row, self.cuts[:-1]), self.leaves, strict=True)
        ]
        return jax.tree.unflatten(self.structure, parts)


@dataclasses.dataclass(frozen=True)
class Graph:
    """The non-terminal states, first states first, and what each action does in each."""

    packing: Packing
    rows: Int[np.ndarray, "state field"]
    starts: int
    successor: Int[np.ndarray, "state action"]  # or ENDED
    reward: Float[np.ndarray, "state action"]
    change: Change  # of (state, action) arrays

    @property
    def env_states(self) -> int:
        return len(set(_keys(self.rows[:, : self.packing.env_width])))


def _keys(rows: np.ndarray) -> list[bytes]:
    return np.ascontiguousarray(rows).view(f"V{4 * rows.shape[-1]}").ravel().tolist()


def enumerate_states(guided: Guided, settings: ShapingSettings, layouts: int) -> Graph:
    """The states that can be reached from the first states of `layouts` reset seeds."""
    space = guided.task.action_space
    if not isinstance(space, Discrete):
        raise InputError("this task's actions are continuous, so its states cannot be enumerated")

    def begin(guided: Guided) -> Augmented:
        return jax.vmap(guided.begin)(guided.task.first_states(layouts, 0))

    starts = jax.jit(begin)(guided)
    packing = Packing(take(starts, 0))
    most = min(MOST_STATES, MOST_BYTES // (4 * int(packing.cuts[-1])))

    def expand(guided: Guided, row: Array, key: Array) -> Any:
        state = packing.unpack(row)
        # Every step ends at time 0, so nothing times out and a reward is not reduced for lateness.
        state = state.replace(env=guided.task.rewind(state.env))
        step_each = jax.vmap(guided.step, (None, 0, None, None))
        after, steps = step_each(state, jnp.arange(space.count, dtype=jnp.int32), key, settings)
        return jax.vmap(packing.pack)(after), (steps.outcome.reward, steps.change)

    expand_batch = jax.jit(jax.vmap(expand, (None, 0, 0)))
    keys = jax.random.split(jax.random.PRNGKey(0), (2, BATCH))

    def search(first: np.ndarray, limit: int) -> Graph | None:
        found = list(dict.fromkeys(_keys(first)))
        numbers, count, done, batches = {key: i for i, key in enumerate(found)}, len(found), 0, []
        while batch := found[done : done + BATCH]:
            rows = np.resize(np.frombuffer(b"".join(batch), np.int32), (BATCH, first.shape[1]))
            result, again = (jax.device_get(expand_batch(guided, rows, key)) for key in keys)
            if not jax.tree.all(jax.tree.map(np.array_equal, result, again)):
                raise InputError(
                    "this task's dynamics are random, so its states cannot be enumerated"
                )
            after, (reward, change) = take(result, slice(len(batch)))
            ended = change.terminated
            reached = _keys(after[~ended])
            for key in reached:
                if numbers.setdefault(key, len(found)) == len(found):
                    found.append(key)
            successor = np.full(ended.shape, ENDED, np.int32)
            successor[~ended] = [numbers[key] for key in reached]
            batches.append((successor, reward, change))
            done += len(batch)
            if len(found) > limit:
                return None
        rows = np.frombuffer(b"".join(found), np.int32).reshape(len(found), -1)
        return Graph(
            packing, rows, count, *jax.tree.map(lambda *parts: np.concatenate(parts), *batches)
        )

    first = np.asarray(jax.vmap(packing.pack)(starts))
    # Episodes in other scenes share no state, so a few show how many all have.
    scenes = len(np.unique(jax.vmap(guided.task.scene_of)(starts.env), axis=0))
    fits = scenes == 1 or any(
        search(first[i : i + 1], min(most, 2 * most // scenes)) for i in range(3)
    )
    if not (graph := fits and search(first, most)):
        raise InputError(
            f"this task has more reachable states than the limit of {most:,}; choose a smaller "
            "task, or a smaller period and budget, whose counters multiply the states"
        )
    return graph
