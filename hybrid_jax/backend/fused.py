"""PPO with its small stages compiled as kernels. The algorithm itself is all in `ppo/`."""

import contextlib
import dataclasses
from collections.abc import Callable
from typing import Any

import jax
from jaxtyping import Array, PRNGKeyArray

from hybrid_jax.backend.batches import restart_ended, take_rows
from hybrid_jax.backend.kernels import in_turn, kernel
from hybrid_jax.backend.layers import quick_gradients
from hybrid_jax.ppo.learner import PPO, LearnerState
from hybrid_jax.ppo.network import ActorCritic, GaussianActorCritic
from hybrid_jax.ppo.noise import Noise
from hybrid_jax.ppo.objective import Hyperparameters, Samples, ppo_loss
from hybrid_jax.ppo.policies import Policy, has_rows
from hybrid_jax.ppo.rollout import Environment, Episodes, Network, rollout


@jax.custom_vjp
def _loss_in_one_kernel(*arguments: Any) -> tuple[Array, Array]:
    return ppo_loss(*arguments)


def _loss_and_slopes(*arguments: Any) -> tuple[Any, Any]:
    return kernel(jax.value_and_grad(ppo_loss, (0, 1), has_aux=True))(*arguments)


def _scaled_slopes(slopes: tuple[Array, Array], outer: tuple[Array, Array]) -> tuple:
    return *jax.tree.map(lambda slope: outer[0] * slope, slopes), None, None


_loss_in_one_kernel.defvjp(_loss_and_slopes, _scaled_slopes)


@dataclasses.dataclass(frozen=True)
class FusedPPO(PPO):
    simple_steps: bool = False  # whether the environment's methods fit in a kernel too

    draw_noise = staticmethod(kernel(PPO.draw_noise))
    noise_at = staticmethod(kernel(PPO.noise_at))
    minibatch = staticmethod(take_rows)
    earliest = kernel(PPO.earliest)
    advantages = kernel(PPO.advantages)
    aims = kernel(PPO.aims)

    @classmethod
    def of(cls, ppo: PPO, simple_steps: bool) -> "FusedPPO":
        return cls(**vars(ppo), simple_steps=simple_steps)

    def begin(self, env: Environment, noise: Noise, key: PRNGKeyArray) -> LearnerState:
        fits = self.simple_steps and type(self.network) is ActorCritic
        return (kernel(PPO.begin) if fits else PPO.begin)(self, env, noise, key)

    def act(self, step: Callable, state: Any, policy: Policy, noise: Noise) -> tuple:  # type: ignore[override]
        if self.simple_steps and has_rows(policy):
            return kernel(PPO.act)(step, state, policy, noise, in_turn)
        return PPO.act(step, state, policy, noise)

    def collect(
        self, env: Environment, network: Network, episodes: Episodes, carry: Any, noise: Noise
    ) -> tuple:
        restart = None if self.simple_steps else restart_ended
        return rollout(env, network, episodes, carry, noise, self.act, restart)

    def optimise(self, *arguments: Any) -> tuple[LearnerState, Array]:
        is_default = type(self.network) in (ActorCritic, GaussianActorCritic)
        with quick_gradients() if is_default else contextlib.nullcontext():
            return super().optimise(*arguments)

    @staticmethod
    def loss(
        policy: Policy, value: Array, samples: Samples, hyper: Hyperparameters
    ) -> tuple[Array, Array]:
        loss = _loss_in_one_kernel if has_rows(policy) else ppo_loss
        return loss(policy, value, samples, hyper)
