"""The two kinds of action space."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray


@dataclasses.dataclass(frozen=True)
class Discrete:
    """The actions 0 to `count` − 1."""

    count: int

    def sample(self, key: PRNGKeyArray) -> Int[Array, ""]:
        return jax.random.randint(key, (), 0, self.count)

    def blank(self) -> Int[Array, ""]:
        """Stands for the action before an episode's first."""
        return jnp.int32(-1)

    def features(self, actions: Int[Array, "*batch"]) -> Float[Array, "*batch action"]:
        return jax.nn.one_hot(actions, self.count)


@dataclasses.dataclass(frozen=True, eq=False)
class Box:
    """Arrays of real numbers between `low` and `high`, which have the action's shape."""

    low: Any
    high: Any

    def sample(self, key: PRNGKeyArray) -> Float[Array, "..."]:
        centre, radius = self.centre_and_radius()
        return self.clip(centre + radius * jax.random.uniform(key, centre.shape, minval=-1))

    def clip(self, action: Float[Array, "..."]) -> Float[Array, "..."]:
        return jnp.clip(action, jnp.asarray(self.low), jnp.asarray(self.high))

    def blank(self) -> Float[Array, "..."]:
        """Stands for the action before an episode's first."""
        return jnp.asarray(self.centre_and_radius()[0])

    def features(self, actions: Float[Array, "..."]) -> Float[Array, "..."]:
        """From −1 to 1 between the bounds."""
        centre, radius = self.centre_and_radius()
        return (self.clip(actions) - centre) / radius

    def centre_and_radius(self) -> tuple[np.ndarray, np.ndarray]:
        """A number that lacks a bound, or is fixed, has radius 1 around the value nearest to 0."""
        low, high = np.broadcast_arrays(np.float32(self.low), np.float32(self.high))
        bounded, nearest = (low > -1e30) & (low < high) & (high < 1e30), np.clip(0, low, high)
        low, high = np.where(bounded, low, nearest - 1), np.where(bounded, high, nearest + 1)
        return (low + high) / 2, (high - low) / 2
