"""Choosing a run's network, and checking that a user's own fits the task."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from hybrid_envs.errors import blaming
from hybrid_envs.spaces import Box, Discrete
from hybrid_jax.config import Config
from hybrid_jax.errors import InputError
from hybrid_jax.guidance.environment import GuidedEnvironment
from hybrid_jax.ppo import policies
from hybrid_jax.ppo.memory import CARRY
from hybrid_jax.ppo.network import ActorCritic, GaussianActorCritic, Inputs

ROWS = 3  # of the batch that a network is tried on


def default_network(config: Config, space: Discrete | Box) -> nn.Module:
    layers = config.hidden, config.shared, config.memory
    if isinstance(space, Discrete):
        return ActorCritic(space.count, *layers)
    centre, radius = space.centre_and_radius()
    centres, radii = (tuple(each.ravel().tolist()) for each in (centre, radius))
    return GaussianActorCritic(centre.shape, centres, radii, *layers)


class Traits(NamedTuple):
    has_rows: bool  # its policy does
    remembers: bool


def traits_of(config: Config, network: Any, env: GuidedEnvironment) -> Traits:
    """Those of a user's network, or else of the default one. Refuses one that does not fit."""
    if network is None:
        return Traits(True, config.memory > 0)
    if not isinstance(network, nn.Module):
        raise InputError(f"network must be an instance of a flax.linen.Module, not {network!r}")
    space, name = env.guided.task.action_space, type(network).__name__
    wanted = (
        (ROWS,) if isinstance(space, Discrete) else (ROWS, *np.shape(space.centre_and_radius()[0]))
    )
    traits = []

    def try_out(env: GuidedEnvironment, key: Any) -> Inputs:
        inputs = env.inputs(jax.vmap(env.reset)(jax.random.split(key, ROWS)).observation)
        inputs = inputs.replace(first=jnp.ones(ROWS, bool))  # in case it has a memory
        with blaming(f"the network {name}"):
            outputs, variables = network.init_with_output(key, inputs)
            network.apply(variables, inputs, mutable=CARRY)
        if not (isinstance(outputs, tuple | list) and len(outputs) == 2):
            raise InputError(f"{name} must return (logits or a distribution, value)")
        policy, value = policies.as_policy(outputs[0]), outputs[1]
        if np.shape(value) != (ROWS,):
            raise InputError(
                f"for a batch of {ROWS}, {name} gives values of shape {np.shape(value)}, "
                f"not ({ROWS},)"
            )
        traits.append(Traits(policies.has_rows(policy), CARRY in variables))
        if not policies.is_logits(policy):
            if (shape := policy.sample(seed=key).shape) != wanted:
                raise InputError(
                    f"for a batch of {ROWS}, {name} gives actions of shape {shape}, not {wanted}"
                )
        elif isinstance(space, Box):
            raise InputError(f"the actions are continuous, so {name} must return a distribution")
        elif policy.shape != (ROWS, space.count):
            raise InputError(
                f"the task has {space.count} actions, but for a batch of {ROWS}, {name} gives "
                f"logits of shape {policy.shape}"
            )
        return inputs

    shapes = jax.eval_shape(try_out, env, jax.ShapeDtypeStruct((2,), np.uint32))
    if env.shown.standalone and env.guided.guide is not None and _acts_on_hints(network, shapes):
        raise InputError(
            f"the policy of {name} depends on inputs.hints or inputs.potential, which it will not "
            "have once it stands alone; let only layers of the value read them"
        )
    return traits[0]


def _acts_on_hints(network: nn.Module, shapes: Inputs) -> bool:
    """NaN in what the critic is told spreads to all that depends on it."""

    @jax.jit
    def is_nan(told: Any) -> Any:
        key, inputs = jax.random.PRNGKey(0), jax.tree.map(jnp.ones_like, shapes)
        inputs = inputs.replace(potential=told * inputs.potential, hints=told * inputs.hints)
        policy = policies.as_policy(network.init_with_output(key, inputs)[0][0])
        return jnp.isnan(policy if policies.is_logits(policy) else policy.sample(seed=key)).any()

    return bool(is_nan(np.float32("nan")) and not is_nan(np.float32(1)))
