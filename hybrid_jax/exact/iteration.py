"""Value iteration, and the comparison of a shaped problem with the true one.

Call these under `jax.enable_x64`.
"""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int

TOLERANCE = 1e-8  # of V̂ = V − Φ, and between actions that count as equally good


class MDP(struct.PyTreeNode):
    """Each action has a few branches. Chances that sum to less than 1 leave the rest to ending."""

    successor: Int[Array, "state action branch"]
    chance: Float[Array, "state action branch"]
    reward: Float[Array, "state action"]  # expected

    def under(self, policy: Int[np.ndarray, "state"]) -> "MDP":
        """The problem with only the policy's action left."""
        return jax.tree.map(lambda leaf: leaf[np.arange(len(policy)), policy][:, None], self)


@jax.jit
def value_iteration(mdp: MDP, gamma: float) -> Float[Array, "state action"]:
    """Q*, by Q ← r + γ E[max Q'] until it moves by no more than rounding does."""

    def backup(value: Array) -> Array:
        return mdp.reward + gamma * (mdp.chance * value[mdp.successor]).sum(axis=-1)

    def unsettled(carry: tuple[Array, Array]) -> Array:
        value, previous = carry
        return jnp.abs(value - previous).max() > 1e-14 * jnp.maximum(1, jnp.abs(value).max())

    start = jnp.zeros(len(mdp.reward))
    value, _ = jax.lax.while_loop(
        unsettled, lambda c: (backup(c[0]).max(axis=1), c[0]), (start, start + 1)
    )
    return backup(value)


def policy_value(
    mdp: MDP, policy: Int[np.ndarray, "state"], gamma: float
) -> Float[np.ndarray, "state"]:
    return np.asarray(value_iteration(mdp.under(policy), gamma))[:, 0]


def _optimal(q: np.ndarray) -> np.ndarray:
    return q >= q.max(axis=1, keepdims=True) - TOLERANCE


@dataclasses.dataclass(frozen=True)
class Solution:
    """A problem solved with and without shaping."""

    q: Float[np.ndarray, "state action"]
    shaped_q: Float[np.ndarray, "state action"]
    max_error: float  # the largest |V̂ − (V − Φ)|
    lost: Float[np.ndarray, "state"]  # true return given up by a policy that is optimal when shaped

    @property
    def value(self) -> Float[np.ndarray, "state"]:
        return self.q.max(axis=1)

    @property
    def agrees(self) -> Bool[np.ndarray, "state"]:
        """Whether the two sets of optimal actions are the same."""
        return (_optimal(self.q) == _optimal(self.shaped_q)).all(axis=1)

    @property
    def invariant(self) -> bool:
        return bool(self.agrees.all() and self.max_error < TOLERANCE)


def compare(mdp: MDP, shaped: MDP, potential: Float[np.ndarray, "state"], gamma: float) -> Solution:
    q, shaped_q = (np.asarray(value_iteration(problem, gamma)) for problem in (mdp, shaped))
    error = np.abs(shaped_q.max(axis=1) - (q.max(axis=1) - potential)).max()
    lost = q.max(axis=1) - policy_value(mdp, shaped_q.argmax(axis=1), gamma)
    return Solution(q, shaped_q, float(error), lost)
