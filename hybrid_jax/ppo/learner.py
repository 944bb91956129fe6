"""One PPO update: a rollout, its advantages, and epochs of gradient steps."""

import dataclasses
import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Int, PRNGKeyArray, UInt32

from hybrid_jax.backend.kernels import kernel
from hybrid_jax.ppo.network import ActorCritic
from hybrid_jax.ppo.objective import Hyper, Sample, gae, ppo_loss
from hybrid_jax.ppo.rollout import Actors, Environment, Noise, Transition, rollout, take
from hybrid_jax.ppo.team import Team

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
    team: Team = Team()

    def init(self, env: Environment, pool: Actors, key: PRNGKeyArray) -> Learning:
        noise = self.team.share(kernel(lambda: Noise.draw(key, (self.envs,)))())

        def first() -> Learning:
            actors = take(pool, noise.reset % pool.count)
            params = self.network.init(key, env.inputs(actors.observation))
            return Learning(params, ADAM.init(ravel_pytree(params)[0]), actors)

        return kernel(first, type(self.network) is ActorCritic)()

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
        """The state after the update, and this device's experience and mean `DIAGNOSTICS`."""
        noise = kernel(lambda: Noise.draw(key, (self.rollout, self.envs), self.epochs))()
        noise = self.team.share(noise, axis=1)
        network: Any = functools.partial(self.network.apply, learning.params)
        actors, steps = rollout(env, knobs, network, learning.actors, pool, noise)
        samples = self.samples(env, learning.params, steps, hyper)

        # As one vector, the weights need one optimiser kernel and not one for each array.
        weights, unravel = ravel_pytree(learning.params)

        def descend(carry: tuple, rows: Array) -> tuple[tuple, Array]:
            weights, optimiser = carry
            batch = kernel(take)(samples, rows)
            outputs, backward = jax.vjp(
                lambda params: self.forward(env, params, batch.observation), unravel(weights)
            )
            slopes, diagnostics = kernel(jax.grad(ppo_loss, (0, 1), has_aux=True))(
                *outputs, batch, hyper
            )
            gradient = self.team.sum(ravel_pytree(backward(slopes))[0]) / self.team.devices
            gradient /= jnp.maximum(1, jnp.sqrt(gradient @ gradient) / hyper.max_grad_norm)
            direction, optimiser = ADAM.update(gradient, optimiser)
            return (weights - hyper.learning_rate * direction, optimiser), diagnostics

        (weights, optimiser), diagnostics = jax.lax.scan(
            descend, (weights, learning.optimiser), self.shuffle(noise.spare)
        )
        return Learning(unravel(weights), optimiser, actors), steps, diagnostics.mean(axis=0)

    def shuffle(self, ranks: UInt32[Array, "time env epoch"]) -> Int[Array, "minibatch row"]:
        """The samples of each minibatch, which draws equally on every group."""
        time, envs, epochs = ranks.shape
        groups = self.team.groups // self.team.devices

        def by_group(array: Array) -> Array:
            array = array.reshape(time, groups, -1, epochs).transpose(3, 1, 0, 2)
            return array.reshape(epochs, groups, -1)

        rows = jnp.broadcast_to(jnp.arange(time * envs).reshape(time, envs, 1), ranks.shape)
        _, order = jax.lax.sort_key_val(by_group(ranks), by_group(rows), is_stable=False)
        order = order.reshape(epochs, groups, self.minibatches, -1).swapaxes(1, 2)
        return order.reshape(epochs * self.minibatches, -1)

    def next_values(self, env: Environment, params: Any, steps: Transition) -> Array:
        """The network's value of what each step reached.

        That is the next step's value, unless the step timed out or was the last.
        """
        times, columns = jnp.arange(self.rollout)[:, None], jnp.arange(steps.value.shape[1])

        def earliest(pending: Array) -> tuple[Array, Any]:
            time = jnp.where(pending, times, self.rollout - 1).min(axis=0)
            return pending & (times == time), take(steps.move.reached, (time, columns))

        def fill(carry: tuple) -> tuple:
            pending, values = carry
            now, reached = kernel(earliest)(pending)
            return pending & ~now, jnp.where(now, self.forward(env, params, reached)[1], values)

        pending = steps.move.feedback.truncated | (times == self.rollout - 1)
        start = pending, jnp.roll(steps.value, -1, axis=0)
        return jax.lax.while_loop(lambda carry: carry[0][-1].any(), fill, start)[1]

    def samples(self, env: Environment, params: Any, steps: Transition, hyper: Hyper) -> Sample:
        """A rollout's steps in one batch, with normalised advantages."""

        def with_prior(value: Array, observation: Any) -> Array:
            return value + hyper.prior * env.inputs(observation).potential.sum(axis=-1)

        def advantages(next_value: Array) -> tuple[Array, Array]:
            feedback = steps.move.feedback
            advantage = gae(
                feedback.reward / hyper.reward_unit,
                with_prior(steps.value, steps.observation),
                with_prior(next_value, steps.move.reached),
                feedback.terminated,
                feedback.truncated,
                hyper.discount,
                hyper.gae_lambda,
            )
            return advantage, jnp.array([advantage.mean(), advantage.var()])

        def normalised(advantage: Array, moments: Array) -> tuple[Array, Array]:
            means, variances = moments.T
            deviation = jnp.sqrt(variances.mean() + means.var())
            return (advantage - means.mean()) / (deviation + 1e-8), advantage + steps.value

        advantage, moments = kernel(advantages)(self.next_values(env, params, steps))
        aims = kernel(normalised)(advantage, self.team.gather(moments))
        sample = Sample(steps.observation, steps.move.action, steps.move.log_prob, *aims)
        return jax.tree.map(lambda leaf: leaf.reshape(advantage.size, *leaf.shape[2:]), sample)
