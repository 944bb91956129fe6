"""One PPO update: a rollout, its advantages, and epochs of gradient steps."""

import dataclasses
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, PRNGKeyArray

from hybrid_jax.ppo.objective import Hyper, Sample, gae, log_prob, ppo_loss
from hybrid_jax.ppo.rollout import Actors, Environment, Noise, Transition, rollout, take

ADAM = optax.scale_by_adam(eps=1e-5)


class Learning(struct.PyTreeNode):
    """All that one seed carries from update to update."""

    params: Any
    optimiser: optax.OptState
    actors: Actors


@dataclasses.dataclass(frozen=True)
class PPO:
    """The sizes and the network, which fix the compiled program."""

    network: nn.Module
    envs: int
    rollout: int
    epochs: int
    minibatches: int

    def init(self, env: Environment, pool: Actors, key: PRNGKeyArray) -> Learning:
        actors = take(pool, Noise.draw(key, (self.envs,), 0).reset % pool.count)
        params = self.network.init(key, env.inputs(actors.observation))
        return Learning(params, ADAM.init(ravel_pytree(params)[0]), actors)

    def forward(self, env: Environment, params: Any, observation: Any) -> Any:
        return self.network.apply(params, env.inputs(observation))

    def update(
        self,
        env: Environment,
        knobs: Any,
        hyper: Hyper,
        pool: Actors,
        learning: Learning,
        key: PRNGKeyArray,
    ) -> tuple[Learning, Transition, Array]:
        """The state after the update, the experience it used, and its mean `DIAGNOSTICS`."""
        noise = Noise.draw(key, (self.rollout, self.envs), env.actions, spare=self.epochs)

        def policy(inputs: Any) -> Array:
            return self.network.apply(learning.params, inputs)[0]

        actors, steps = rollout(env, knobs, policy, learning.actors, pool, noise)
        samples = self.samples(env, learning.params, steps, hyper)

        # As one vector, the weights need one optimiser kernel and not one for each array.
        weights, unravel = ravel_pytree(learning.params)

        def descend(carry: tuple, rows: Array) -> tuple[tuple, Array]:
            weights, optimiser = carry
            batch = take(samples, rows)

            def loss(params: Any) -> tuple[Array, Array]:
                logits, value = self.forward(env, params, batch.observation)
                return ppo_loss(logits, value, batch, hyper)

            gradients, diagnostics = jax.grad(loss, has_aux=True)(unravel(weights))
            gradient, _ = ravel_pytree(gradients)
            gradient /= jnp.maximum(1, jnp.sqrt(gradient @ gradient) / hyper.max_grad_norm)
            direction, optimiser = ADAM.update(gradient, optimiser)
            return (weights - hyper.learning_rate * direction, optimiser), diagnostics

        size = self.envs * self.rollout
        order = jnp.argsort(noise.spare.reshape(self.epochs, size), stable=False)
        (weights, optimiser), diagnostics = jax.lax.scan(
            descend, (weights, learning.optimiser), order.reshape(-1, size // self.minibatches)
        )
        return Learning(unravel(weights), optimiser, actors), steps, diagnostics.mean(axis=0)

    def samples(self, env: Environment, params: Any, steps: Transition, hyper: Hyper) -> Sample:
        """A rollout's steps in one batch, with normalised advantages."""
        feedback, size = steps.feedback, self.envs * self.rollout
        # A step reaches the next step's state, unless it timed out or was the last. Only those
        # few need a value of their own.
        apart = feedback.truncated.at[-1].set(True)
        most = min(self.rollout, 2 + (self.rollout - 1) // env.max_steps)
        rank = jnp.cumsum(apart, axis=0) - 1
        times = (apart & (rank == jnp.arange(most)[:, None, None])).argmax(axis=1)
        columns = jnp.arange(self.envs)
        seen = jax.tree.map(
            lambda *parts: jnp.concatenate(parts),
            steps.observation,
            take(steps.reached, (times, columns)),
        )
        learned = self.forward(env, params, seen)[1]
        prior = hyper.prior * env.inputs(seen).potential.sum(axis=-1)
        value, own = jnp.split(learned + prior, [self.rollout])
        next_value = jnp.where(apart, own[rank, columns], jnp.roll(value, -1, axis=0))
        advantage = gae(
            feedback.reward / hyper.reward_unit,
            value,
            next_value,
            feedback.terminated,
            feedback.truncated,
            hyper.discount,
            hyper.gae_lambda,
        )
        sample = Sample(
            steps.observation,
            steps.action,
            log_prob(steps.logits, steps.action),
            (advantage - advantage.mean()) / (advantage.std() + 1e-8),
            advantage + learned[: self.rollout],
        )
        return jax.tree.map(lambda leaf: leaf.reshape(size, *leaf.shape[2:]), sample)
