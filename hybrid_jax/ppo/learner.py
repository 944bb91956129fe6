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
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, UInt32

from hybrid_jax.ppo import scaling, totals
from hybrid_jax.ppo.memory import CARRY
from hybrid_jax.ppo.noise import Noise
from hybrid_jax.ppo.objective import Hyperparameters, Samples, gae, ppo_loss
from hybrid_jax.ppo.policies import Policy, as_policy
from hybrid_jax.ppo.rollout import (
    Environment,
    Episodes,
    Network,
    Reader,
    Transition,
    act,
    rollout,
    take,
)
from hybrid_jax.ppo.scaling import RewardScale
from hybrid_jax.ppo.team import Team

STATISTICS = "observation_statistics"  # kept beside the network's variables, as a policy needs both


class LearnerState(struct.PyTreeNode):
    """All that one seed carries from update to update."""

    params: Any  # the network's variables, and any `STATISTICS`
    optimiser: optax.OptState
    episodes: Episodes
    reward_scale: RewardScale | None = None
    running_returns: Float[Array, "env"] | None = None  # for the reward scale
    carry: Any = None  # what a network with memory remembers in each environment


def optimiser(learning_rate: Any, max_grad_norm: Any) -> optax.GradientTransformation:
    return optax.chain(
        optax.clip_by_global_norm(max_grad_norm), optax.adam(learning_rate, eps=1e-5)
    )


@dataclasses.dataclass(frozen=True)
class PPO:
    """The network and the sizes, which fix the compiled program."""

    network: nn.Module
    envs: int
    rollout: int
    epochs: int
    minibatches: int
    scale_observations: bool = False
    scale_rewards: bool = False
    team: Team = Team()

    # The stages that are plain functions. A subclass may compile these, or any method, its own way.
    draw_noise = staticmethod(Noise.draw)
    noise_at = staticmethod(totals.noise_at)
    act = staticmethod(act)
    minibatch = staticmethod(take)
    loss = staticmethod(ppo_loss)

    def collect(
        self, env: Environment, network: Network, episodes: Episodes, carry: Any, noise: Noise
    ) -> tuple[tuple[Episodes, Any], Transition]:
        return rollout(env, network, episodes, carry, noise, self.act)

    def init_params(self, env: Reader, observation: Any, key: PRNGKeyArray) -> Any:
        inputs = env.inputs(observation)
        params = dict(self.network.init(key, inputs))
        params.pop(CARRY, None)
        if self.scale_observations:
            params[STATISTICS] = scaling.no_statistics(inputs.view)
        return params

    def init(self, env: Environment, key: PRNGKeyArray) -> LearnerState:
        return self.begin(env, self.team.share(self.draw_noise(key, (self.envs,))), key)

    def begin(self, env: Environment, noise: Noise, key: PRNGKeyArray) -> LearnerState:
        episodes = jax.vmap(env.reset)(noise.reset_key)
        params = self.init_params(env, episodes.observation, key)
        adam_state = optimiser(1, 1).init(ravel_pytree(params["params"])[0])
        carry = self.no_carry(env, params, episodes.observation)
        state = LearnerState(params, adam_state, episodes, carry=carry)
        if not self.scale_rewards:
            return state
        running = jnp.zeros(episodes.count)
        return state.replace(reward_scale=RewardScale.empty(), running_returns=running)

    def forward(
        self, env: Reader, params: Any, observation: Any, carry: Any = None
    ) -> tuple[Policy, Array, Any]:
        """The policy, the value and the next carry, for a batch of observations."""
        inputs = env.inputs(observation)
        if self.scale_observations:
            inputs = inputs.replace(view=scaling.standardised(params[STATISTICS], inputs.view))
        variables = {name: tree for name, tree in params.items() if name != STATISTICS}
        variables |= {CARRY: carry} if carry else {}
        (output, value), kept = self.network.apply(variables, inputs, mutable=CARRY)
        return as_policy(output), jnp.asarray(value, jnp.float32), kept.get(CARRY)

    def no_carry(self, env: Reader, params: Any, observation: Any) -> Any:
        """A carry for episodes that are about to begin. None for a network without memory."""
        if env.inputs(observation).first is None:
            return None
        shapes = jax.eval_shape(lambda: self.forward(env, params, observation)[2])
        return jax.tree.map(jnp.zeros_like, shapes)

    def update(
        self, env: Environment, hyper: Hyperparameters, state: LearnerState, key: PRNGKeyArray
    ) -> tuple[LearnerState, Transition, Array]:
        """The state after the update, and this device's experience and mean `DIAGNOSTICS`."""
        noise = self.draw_noise(key, (self.rollout, self.envs), self.epochs)
        noise = self.team.share(noise, axis=1)
        network = functools.partial(self.forward, env, state.params)
        reached, steps = self.collect(env, network, state.episodes, state.carry, noise)
        if state.reward_scale is not None and state.running_returns is not None:
            scale, running = state.reward_scale.including(
                state.running_returns, steps.feedback, hyper.discount, self.team
            )
            state = state.replace(reward_scale=scale, running_returns=running)
            hyper = hyper.replace(reward_unit=scale.unit)
        samples = self.samples(env, state.params, steps, hyper)
        shuffle = self.shuffle if state.carry is None else self.shuffle_sequences
        state, diagnostics = self.optimise(env, state, samples, shuffle(noise.spare), hyper)
        state = state.replace(episodes=reached[0], carry=reached[1])
        if self.scale_observations:  # only now, so that one update sees one scaling throughout
            view = env.inputs(samples.observation).view
            statistics = scaling.including(state.params[STATISTICS], view, self.team)
            state = state.replace(params=state.params | {STATISTICS: statistics})
        return state, steps, diagnostics

    def evaluate(
        self, env: Environment, params: Any, episodes: Episodes, key: PRNGKeyArray
    ) -> Float[Array, "total"]:
        """The mean totals of `episodes`, each played to its end."""
        network = functools.partial(self.forward, env, params)
        carry = self.no_carry(env, params, episodes.observation)
        return totals.play(env, network, episodes, carry, key, self.act, self.noise_at)

    def optimise(
        self,
        env: Environment,
        state: LearnerState,
        samples: Samples,
        minibatches: Int[Array, "minibatch row"],
        hyper: Hyperparameters,
    ) -> tuple[LearnerState, Array]:
        """A gradient step on each minibatch. The weights are one vector, which is quicker."""
        weights, unravel = ravel_pytree(state.params["params"])
        adam = optimiser(hyper.learning_rate, hyper.max_grad_norm)

        def loss(params: Any, batch: Samples, carry: Any) -> tuple[Array, Array]:
            params = state.params | {"params": params}
            policy, value, _ = self.forward(env, params, batch.observation, carry)
            return self.loss(policy, value, batch, hyper)

        def descend(now: tuple, rows: Array) -> tuple[tuple, Array]:
            weights, adam_state = now
            batch = self.minibatch(samples, rows)
            carry = take(state.carry, rows[: len(rows) // self.rollout])  # those of time 0
            gradient, diagnostics = jax.grad(loss, has_aux=True)(unravel(weights), batch, carry)
            gradient = self.team.sum(ravel_pytree(gradient)[0]) / self.team.devices
            change, adam_state = adam.update(gradient, adam_state)
            return (optax.apply_updates(weights, change), adam_state), diagnostics

        start = weights, state.optimiser
        (weights, adam_state), diagnostics = jax.lax.scan(descend, start, minibatches)
        params = state.params | {"params": unravel(weights)}
        return state.replace(params=params, optimiser=adam_state), diagnostics.mean(axis=0)

    def shuffle(self, ranks: UInt32[Array, "time env epoch"]) -> Int[Array, "minibatch row"]:
        """The samples of each minibatch, which draws equally on every group of the team."""
        time, envs, epochs = ranks.shape
        groups = self.team.groups // self.team.devices

        def by_group(array: Array) -> Array:
            array = array.reshape(time, groups, -1, epochs).transpose(3, 1, 0, 2)
            return array.reshape(epochs, groups, -1)

        rows = jnp.broadcast_to(jnp.arange(time * envs).reshape(time, envs, 1), ranks.shape)
        _, order = jax.lax.sort_key_val(by_group(ranks), by_group(rows), is_stable=False)
        order = order.reshape(epochs, groups, self.minibatches, -1).swapaxes(1, 2)
        return order.reshape(epochs * self.minibatches, -1)

    def shuffle_sequences(
        self, ranks: UInt32[Array, "time env epoch"]
    ) -> Int[Array, "minibatch row"]:
        """Minibatches of whole rollouts of some environments, one time after another."""
        time, envs, _ = ranks.shape
        chosen = self.shuffle(ranks[:1])
        return (envs * jnp.arange(time)[:, None] + chosen[:, None]).reshape(len(chosen), -1)

    def samples(
        self, env: Environment, params: Any, steps: Transition, hyper: Hyperparameters
    ) -> Samples:
        """A rollout's steps in one batch, with normalised advantages."""
        advantage, moments = self.advantages(
            env, steps, self.next_values(env, params, steps), hyper
        )
        normalised, target = self.aims(advantage, self.team.gather(moments), steps.value)
        samples = Samples(steps.observation, steps.action, steps.log_prob, normalised, target)
        return jax.tree.map(lambda leaf: leaf.reshape(advantage.size, *leaf.shape[2:]), samples)

    def next_values(self, env: Environment, params: Any, steps: Transition) -> Array:
        """The network's value of what each step reached.

        That is the next step's value, unless the step timed out or was the rollout's last. The
        network is asked about those alone, one for each environment at a time.
        """

        def fill(state: tuple) -> tuple:
            pending, values = state
            now, reached = self.earliest(pending, (steps.reached, steps.carry))
            return pending & ~now, jnp.where(now, self.forward(env, params, *reached)[1], values)

        pending = steps.feedback.truncated | (jnp.arange(self.rollout)[:, None] == self.rollout - 1)
        start = pending, jnp.roll(steps.value, -1, axis=0)
        return jax.lax.while_loop(lambda state: state[0][-1].any(), fill, start)[1]

    def earliest(self, pending: Bool[Array, "time env"], reached: Any) -> tuple[Array, Any]:
        """Each environment's first pending step as a mask, and what `reached` holds for it."""
        times, columns = jnp.arange(self.rollout)[:, None], jnp.arange(pending.shape[1])
        time = jnp.where(pending, times, self.rollout - 1).min(axis=0)
        return pending & (times == time), take(reached, (time, columns))

    def advantages(
        self, env: Environment, steps: Transition, next_value: Array, hyper: Hyperparameters
    ) -> tuple[Float[Array, "time env"], Float[Array, "2"]]:
        """This device's advantages, and their mean and variance."""
        unit = hyper.reward_unit / hyper.reward_gain

        def with_prior(value: Array, observation: Any) -> Array:
            potential = jax.vmap(env.inputs)(observation).potential.sum(axis=-1)
            return value + hyper.prior / unit * potential

        advantage = gae(
            steps.feedback.reward / unit,
            with_prior(steps.value, steps.observation),
            with_prior(next_value, steps.reached),
            steps.feedback.terminated,
            steps.feedback.truncated,
            hyper.discount,
            hyper.gae_lambda,
        )
        return advantage, jnp.array([advantage.mean(), advantage.var()])

    def aims(
        self, advantage: Array, moments: Float[Array, "device 2"], value: Array
    ) -> tuple[Array, Array]:
        """The advantages normalised over all devices, and the targets of the value."""
        means, variances = moments.T
        deviation = jnp.sqrt(variances.mean() + means.var())
        return (advantage - means.mean()) / (deviation + 1e-8), advantage + value
