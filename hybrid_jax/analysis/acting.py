"""One step of a trained network, from an environment's own observation to its own action."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float, PRNGKeyArray

from hybrid_envs.interface import Interface
from hybrid_jax.config import Config
from hybrid_jax.guidance.observing import Observation, Shown
from hybrid_jax.ppo import policies
from hybrid_jax.ppo.learner import PPO
from hybrid_jax.ppo.memory import CARRY
from hybrid_jax.ppo.network import Inputs
from hybrid_jax.ppo.noise import Noise
from hybrid_jax.ppo.rollout import take

KEY = jax.ShapeDtypeStruct((2,), np.uint32)


@dataclasses.dataclass(frozen=True, eq=False)
class Actor:
    """A network with its way of reading observations, and with no task.

    Its memory is one vector, which is all zeros when an episode begins.
    """

    ppo: PPO
    interface: Interface
    shown: Shown

    @classmethod
    def of(cls, network: nn.Module, interface: Interface, config: Config) -> "Actor":
        ppo = PPO(network, 1, 1, 1, 1, config.scale_observations)
        trial = cls(ppo, interface, Shown(standalone=config.standalone))

        def variables(key: PRNGKeyArray) -> Any:
            return network.init(key, trial.inputs(trial._any()).replace(first=jnp.ones(1, bool)))

        remembers = CARRY in jax.eval_shape(variables, KEY)
        return cls(ppo, interface, dataclasses.replace(trial.shown, remembers=remembers))

    def inputs(self, observation: Observation) -> Inputs:
        return self.shown.inputs(self.interface, None, observation)

    def _any(self) -> Observation:
        """A batch of one observation, which is good for its shapes."""
        view = self.interface.observe(jax.tree.map(jnp.zeros_like, self.interface.example))
        return take(self.shown.after(self.interface, Observation(view), None), None)

    def weight_shapes(self) -> Any:
        return jax.eval_shape(lambda key: self.ppo.init_params(self, self._any(), key), KEY)

    def no_memory(self, params: Any) -> tuple[Float[Array, "memory"], Callable]:
        """The first memory, and the function from a memory to (begun, last action, carry)."""
        carry = self.ppo.no_carry(self, params, self._any())
        no_action = jnp.zeros_like(self.interface.action_space.blank())
        return ravel_pytree((jnp.float32(0), no_action, carry) if carry else jnp.zeros(0))

    def step(
        self, greedy: bool, params: Any, memory: Array, numbers: Any, key: PRNGKeyArray
    ) -> tuple[Float[Array, "memory"], Array]:
        seen, carry = Observation(self.interface.observe(numbers)), None
        if self.shown.remembers:
            begun, last, carry = self.no_memory(params)[1](memory)
            last = jnp.where(begun > 0, last, self.interface.action_space.blank())
            seen = seen.replace(first=begun == 0, last_action=last)
        policy, _, carry = self.ppo.forward(self, params, take(seen, None), carry)
        if greedy:
            action = policies.likeliest(policy)[0]
        else:
            action = policies.sample(policy, Noise.draw(key, (1,)))[0][0]
        if self.shown.remembers:
            memory = ravel_pytree((jnp.float32(1), action.astype(last.dtype), carry))[0]
        return memory, self.interface.own_action(numbers, action)


@jax.jit(static_argnums=(0, 1))
def act(actor: Actor, greedy: bool, params: Any, memory: Array, numbers: Any, key: Array) -> Any:
    """`Actor.step` for one environment, or for a batch."""
    step = functools.partial(actor.step, greedy, params)
    if memory.ndim == 1:
        return step(memory, numbers, key)
    return jax.vmap(step)(memory, numbers, jax.random.split(key, memory.shape[0]))
