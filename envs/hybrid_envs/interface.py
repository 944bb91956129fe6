"""How a policy that stands alone reads an environment's own observations, and acts in it."""

import dataclasses
import json
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PyTree

from hybrid_envs.errors import TaskError
from hybrid_envs.spaces import Box, Discrete


class Interface:
    """The base class, for an environment whose observations and actions are the task's.

    Attributes:
        example: the shape and type of each array in the `numbers` of one observation.
        action_space: that of the network.
    """

    def __init__(self, example: PyTree, action_space: Discrete | Box, features: Any) -> None:
        self.example, self.action_space, self.features = example, action_space, features

    def numbers(self, observation: Any) -> PyTree:
        """An observation, or a batch of them, as arrays. Runs on the host."""
        return observation

    def check(self, numbers: PyTree) -> None:
        """Raises `TaskError` for arrays that the environment cannot have given."""

    def observe(self, numbers: PyTree) -> PyTree:
        """What `Task.observe` gives in the state that the environment shows as `numbers`."""
        return numbers

    def own_action(self, numbers: PyTree, action: Array) -> Array:
        """The environment's action for the network's."""
        return self.action_space.clip(action) if isinstance(self.action_space, Box) else action

    @property
    def record(self) -> dict[str, Any] | None:
        """Plain values from which to make this again without the task, if there are any."""
        return None


def one_hot(values: Array, classes: int) -> Array:
    """NaN for a value that is out of range, as all zeros would go unnoticed."""
    is_inside = (values >= 0) & (values < classes)
    return jnp.where(is_inside[..., None], jax.nn.one_hot(values, classes), jnp.nan)


@dataclasses.dataclass(frozen=True)
class _Part:
    """One array of an observation."""

    shape: tuple[int, ...]
    dtype: str
    classes: int  # above 0 if a network reads it one-hot

    def features(self, values: Array) -> Array:
        return one_hot(values, self.classes) if self.classes else jnp.asarray(values, jnp.float32)


def _is_part(node: Any) -> bool:
    return isinstance(node, dict) and node.keys() == {"shape", "dtype", "classes"}


class Arrays(Interface):
    """For observations in dicts, lists and tuples, each read as floats or one-hot."""

    def __init__(self, record: Mapping[str, Any]) -> None:
        self._record, actions = dict(record), record["actions"]
        parts = jax.tree.map(lambda part: _Part(**part), record["parts"], is_leaf=_is_part)
        self._parts = jax.tree.leaves(parts)
        super().__init__(
            jax.tree.map(lambda part: jax.ShapeDtypeStruct(part.shape, part.dtype), parts),
            Discrete(actions) if isinstance(actions, int) else Box(*np.float32(actions)),
            lambda observation: jax.tree.map(_Part.features, parts, observation),
        )

    def numbers(self, observation: Any) -> PyTree:
        def like(example: Any, given: Any) -> Any:
            if isinstance(example, list) and isinstance(given, tuple | list):
                return [like(*pair) for pair in zip(example, given, strict=False)]
            if isinstance(example, dict) and isinstance(given, Mapping):
                return {name: like(example.get(name), part) for name, part in given.items()}
            return given

        return like(self.example, observation)

    def check(self, numbers: PyTree) -> None:
        for part, values in zip(self._parts, jax.tree.leaves(numbers), strict=True):
            if part.classes and ((values < 0) | (values >= part.classes)).any():
                raise TaskError(f"a discrete observation lies outside 0 to {part.classes - 1}")

    @property
    def record(self) -> dict[str, Any]:
        return self._record


def _is_plain(tree: Any) -> bool:
    if type(tree) is dict:
        return all(isinstance(name, str) and _is_plain(part) for name, part in tree.items())
    if type(tree) in (list, tuple):
        return all(map(_is_plain, tree))
    return isinstance(tree, jax.ShapeDtypeStruct)


def as_arrays(interface: Interface) -> Interface:
    """An interface whose features only cast or make one-hot, in a form that can be recorded."""
    if not _is_plain(interface.example):
        return interface
    arrays, structure = jax.tree.flatten(interface.example)
    read = jax.tree.leaves(jax.eval_shape(interface.features, interface.example))
    parts = [
        {
            "shape": array.shape,
            "dtype": array.dtype.name,
            "classes": sum(floats.shape[array.ndim :]),
        }
        for array, floats in zip(arrays, read, strict=True)
    ]
    space = interface.action_space
    if isinstance(space, Discrete):
        actions: Any = int(space.count)
    else:  # as text, since JSON has no infinity
        actions = np.float32(np.broadcast_arrays(space.low, space.high)).astype(str).tolist()
    record = {"kind": "arrays", "parts": jax.tree.unflatten(structure, parts), "actions": actions}
    return Arrays(json.loads(json.dumps(record)))
