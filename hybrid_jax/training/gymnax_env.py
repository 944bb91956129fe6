"""A guided task as a gymnax environment, for other JAX learners."""

from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, PRNGKeyArray

from hybrid_envs.jax_settings import typed_key, with_standard_settings
from hybrid_envs.spaces import Discrete
from hybrid_jax.assembly import configure, with_fixed_guide
from hybrid_jax.config import SETTINGS, Config
from hybrid_jax.conflicts import refuse_unused
from hybrid_jax.entry import entry_point
from hybrid_jax.errors import InputError
from hybrid_jax.guidance.environment import GuidedEnvironment, observe
from hybrid_jax.guidance.guided import Augmented, ShapingSettings
from hybrid_jax.guidance.observing import Shown
from hybrid_jax.ppo.rollout import take

try:
    from gymnax.environments import environment, spaces
except ImportError:
    raise InputError("make_gymnax needs the `gymnax` extra") from None

USED_SETTINGS = {
    *(
        "env",
        "goal",
        "method",
        "seed",
        "guide",
        "llm",
        "manual",
        "plans",
        "scores",
        "calibrate",
        "distance",
        "oracle",
    ),
    *("period", "budget", "shaping", "scale", "horizon", "gamma", "observation"),
    *("embedding_size", "show_facts", "standalone", "layouts", "eval_episodes"),
}


@struct.dataclass
class GuidedParams(environment.EnvParams):
    """The learner has to discount by `knobs.horizon * knobs.gamma`."""

    knobs: ShapingSettings = None  # type: ignore[assignment]


@struct.dataclass
class GuidedState(environment.EnvState):
    augmented: Augmented
    truncated: Bool[Array, ""]


class GuidedEnv(environment.Environment):
    """Observations are the view and the subgoal's embedding as one vector; rewards are shaped."""

    ends_at_a_time_out = False  # whether the learner takes a time-out for an ending

    def __init__(self, env: GuidedEnvironment, config: Config) -> None:
        self._guided, self._config = env, config
        self._first = config.layouts and env.guided.task.first_states(config.layouts, 0)

    @property
    def default_params(self) -> GuidedParams:
        config = self._config
        horizon = 1.0 if config.horizon is None else config.horizon
        knobs = ShapingSettings(config.gamma, horizon, config.scale, config.period, config.budget)
        return GuidedParams(int(self._guided.guided.task.max_steps), knobs)  # type: ignore[call-arg]

    def reset(self, key: PRNGKeyArray, params: GuidedParams | None = None) -> tuple:
        if params is not None:  # while its limit may still be a number, and can be refused
            with_limit = with_standard_settings(self._guided.guided.task.with_time_limit)
            with_limit(params.max_steps_in_episode)
        return with_standard_settings(super().reset)(typed_key(key), params)

    def step(
        self, key: PRNGKeyArray, state: GuidedState, action: Any, params: GuidedParams | None = None
    ) -> tuple:
        return with_standard_settings(super().step)(typed_key(key), state, action, params)

    @with_standard_settings
    def reset_env(self, key: PRNGKeyArray, params: GuidedParams) -> tuple[Array, GuidedState]:
        guided, key = self._guided.guided, jax.random.bits(key, (2,), jnp.uint32)
        if self._config.layouts:
            first = take(jax.tree.map(jnp.asarray, self._first), key[0] % self._config.layouts)
        else:
            first = guided.task.with_time_limit(params.max_steps_in_episode).reset(key)
        state = GuidedState(jnp.int32(0), guided.begin(first), jnp.asarray(False))  # type: ignore[call-arg]
        return self.get_obs(state), state

    @with_standard_settings
    def step_env(
        self, key: PRNGKeyArray, state: GuidedState, action: Any, params: GuidedParams
    ) -> tuple:
        guided, key = self._guided.guided, jax.random.bits(key, (2,), jnp.uint32)
        guided = guided.replace(task=guided.task.with_time_limit(params.max_steps_in_episode))
        after, step = guided.step(state.augmented, jnp.asarray(action), key, params.knobs)
        state = GuidedState(state.time + 1, after, step.outcome.truncated)  # type: ignore[call-arg]
        change = step.change
        if change is not None and self.ends_at_a_time_out:
            change = change._replace(terminated=change.terminated | state.truncated)
        reward = guided.shaped(step.outcome.reward, change, params.knobs)
        info = {"true_reward": step.outcome.reward}
        if step.outcome.success is not None:
            info["success"] = step.outcome.success
        return self.get_obs(state), state, reward, step.outcome.terminated, info

    def is_truncated(self, state: GuidedState, params: GuidedParams) -> Array:
        return state.truncated | (state.time >= params.max_steps_in_episode)

    @with_standard_settings
    def get_obs(self, state: GuidedState, params: Any = None, key: Any = None) -> Array:
        seen = observe(self._guided.guided, state.augmented, self._guided.shown)
        return self._guided.inputs(take(seen, None)).flat()[0]

    @property
    def num_actions(self) -> int:
        space = self._guided.guided.task.action_space
        return space.count if isinstance(space, Discrete) else space.centre_and_radius()[0].size

    def action_space(self, params: Any = None) -> Any:
        space = self._guided.guided.task.action_space
        if isinstance(space, Discrete):
            return spaces.Discrete(space.count)
        return spaces.Box(space.low, space.high, space.centre_and_radius()[0].shape, jnp.float32)

    def observation_space(self, params: Any = None) -> Any:
        observation, _ = jax.eval_shape(self.reset, jax.random.key(0), self.default_params)
        return spaces.Box(-jnp.inf, jnp.inf, observation.shape, jnp.float32)


class FiveValueEnv(GuidedEnv):
    """With the step of gymnax before 1.1: one `done`, whose two causes are in `info`.

    Its learners do not bootstrap at a time-out. The potential is therefore taken back there, or
    waiting for the time limit would keep it, and could pay more than winning.
    """

    ends_at_a_time_out = True

    def step(self, *arguments: Any, **options: Any) -> tuple:
        observation, state, reward, terminated, truncated, info = super().step(
            *arguments, **options
        )
        return observation, state, reward, terminated | truncated, info


@entry_point
def make_gymnax(
    config: Config | str | Path | None = None, *, step_values: int = 6, **settings: Any
) -> tuple[GuidedEnv, GuidedParams]:
    """A guided task as a gymnax environment, so that another learner can train on it.

    Args:
        config: a `Config` or a YAML file.
        step_values: 6 for gymnax's step, with `terminated` and `truncated`. 5 for the older one
            with `done`, which rejax and PureJaxRL expect.
        **settings: those of `train` that describe the task and its guide.

    Returns:
        The environment and its parameters, as `gymnax.make` gives them.

    Example:
        env, params = make_gymnax(env="MiniGrid-DoorKey-6x6-v0", step_values=5)
        agent = rejax.PPO.create(env=env, env_params=params)
    """
    if step_values not in (5, 6):
        raise InputError(f"step_values must be 5 or 6, not {step_values!r}")
    refuse_unused("make_gymnax", settings, {"network", *SETTINGS} - USED_SETTINGS)
    base = config if isinstance(config, Config) else Config.load(config) if config else Config()
    config, parts = configure(base, settings)
    # Another learner has no warm-up, so h is 1 unless the user has set it.
    config = config.replace(horizon=config.horizon if "horizon" in base.given | settings else None)
    guided = with_fixed_guide("make_gymnax", config, parts)
    kind = FiveValueEnv if step_values == 5 else GuidedEnv
    env = kind(GuidedEnvironment.of(guided, Shown(config.show_facts, config.standalone)), config)
    return env, env.default_params
