"""A guided task as a gymnax environment, for other JAX learners."""

from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from gymnax.environments import environment, spaces
from jaxtyping import Array, PRNGKeyArray

from hybrid_jax.assembly import assemble, configure, task_for, with_trained_oracle
from hybrid_jax.config import Config
from hybrid_jax.guidance.guided import RETURN, SUCCESS, Augmented, Guided, Knobs


@struct.dataclass
class GuidedParams(environment.EnvParams):
    """The learner has to discount by `knobs.horizon * knobs.gamma`."""

    knobs: Knobs = None  # type: ignore[assignment]


@struct.dataclass
class GuidedState(environment.EnvState):
    augmented: Augmented


class GuidedEnv(environment.Environment):
    """Observations are the view and the subgoal's embedding as one vector; rewards are shaped."""

    def __init__(self, guided: Guided, config: Config) -> None:
        self.guided, self.config = guided, config

    @property
    def default_params(self) -> GuidedParams:
        config = self.config
        numbers: Any = config.gamma, 1.0 if config.horizon is None else config.horizon, config.scale
        return GuidedParams(self.guided.max_steps, Knobs(*numbers, config.period, config.budget))  # type: ignore[call-arg]

    def reset_env(self, key: PRNGKeyArray, params: GuidedParams) -> tuple[Array, GuidedState]:
        first = self.guided.task.start(jax.random.randint(key, (), 0, self.config.layouts))
        state = GuidedState(first.time, self.guided.begin(first))  # type: ignore[call-arg]
        return self.get_obs(state), state

    def step_env(
        self, key: PRNGKeyArray, state: GuidedState, action: Any, params: GuidedParams
    ) -> tuple:
        after, feedback = self.guided.step(state.augmented, action, key, params.knobs)
        state = GuidedState(after.env.time, after)  # type: ignore[call-arg]
        info = {"true_reward": feedback.events[RETURN], "success": feedback.events[SUCCESS] > 0}
        return self.get_obs(state), state, feedback.reward, feedback.terminated, info

    def get_obs(self, state: GuidedState, params: Any = None, key: Any = None) -> Array:
        return self.guided.inputs(self.guided.observe(state.augmented)).flat()

    @property
    def num_actions(self) -> int:
        return self.guided.actions

    def action_space(self, params: Any = None) -> spaces.Discrete:
        return spaces.Discrete(self.num_actions)

    def observation_space(self, params: Any = None) -> spaces.Box:
        observation, _ = jax.eval_shape(self.reset_env, jax.random.PRNGKey(0), self.default_params)
        return spaces.Box(-jnp.inf, jnp.inf, observation.shape, jnp.float32)


def make_gymnax(
    config: Config | str | Path | None = None, **settings: Any
) -> tuple[GuidedEnv, GuidedParams]:
    """The environment and its parameters, as `gymnax.make` gives them. Settings are `train`'s."""
    config, parts = configure(config, settings)
    guided, _ = assemble(config, parts, task_for(config, parts))
    env = GuidedEnv(with_trained_oracle(config, guided)[0], config)
    return env, env.default_params
