"""navix's PPO or rejax's PPO on a stock task, with two 2×64 tanh networks."""

import functools
import itertools
import json
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np

RESET_RATIO = (
    16  # environments for each new world of an optimistic reset, as Craftax's authors have
)


def make_navix(name):
    """With 147 inputs."""
    import navix
    from navix import spaces

    return navix.make(
        name,
        observation_fn=lambda state: navix.observations.symbolic_first_person(state).ravel(),
        observation_space=spaces.Discrete.create(256, (147,), jnp.uint8),
    )


def navix_ppo(env, steps, envs, rollout, minibatches, epochs, learning_rate, checks):
    """Success is that of the training episodes in each stretch between checks."""
    from navix.agents import PPO, ActorCritic, PPOHparams

    env = make_navix(env)
    sizes = {
        "num_envs": envs,
        "num_steps": rollout,
        "num_minibatches": minibatches,
        "num_epochs": epochs,
    }
    hyper = PPOHparams(budget=steps, lr=learning_rate, **sizes)
    agent = PPO(hparams=hyper, network=ActorCritic(len(env.action_set)), env=env)

    def train(key):
        state, logs = agent.train(key)
        ended, returns = (
            logs[f"agent/train/{name}"].reshape(checks, -1) for name in ("done_mask", "returns")
        )
        return state.params, (ended & (returns > 0)).sum(axis=1) / ended.sum(axis=1)

    return train


def for_rejax(name, auto_reset):
    """The environment with the five values that rejax takes from a step, and its parameters."""
    if name.startswith("Navix"):
        from rejax.compat.navix2gymnax import Navix2GymnaxEnv

        wrapped = Navix2GymnaxEnv(env := make_navix(name))
        return wrapped, wrapped.default_params.replace(max_steps_in_episode=env.max_steps)
    if name.startswith("Craftax"):
        from craftax.craftax_env import make_craftax_env_from_name
        from gymnax.environments.spaces import Discrete

        env = make_craftax_env_from_name(name, auto_reset)
        env.action_space = lambda params: Discrete(env.num_actions)
        return env, env.default_params
    import gymnax

    env, params = gymnax.make(name)
    six_values = env.step

    def step(*arguments):
        observation, state, reward, terminated, truncated, info = six_values(*arguments)
        return observation, state, reward, terminated | truncated, info

    env.step = step
    return env, params


def optimistic_step(agent):
    """A step of all environments, of which those that end share a few new worlds."""

    def step(keys, states, actions, params):
        *reached, reward, done, info = jax.vmap(agent.env.step, (0, 0, 0, None))(
            keys, states, actions, params
        )
        worlds = max(agent.num_envs // RESET_RATIO, 1)
        fresh = agent.vmap_reset(jax.random.split(keys[0], worlds), params)

        def chosen(new, old):
            return jax.vmap(jax.lax.select)(done, new[jnp.cumsum(done) % worlds], old)

        return *jax.tree.map(chosen, tuple(fresh), tuple(reached)), reward, done, info

    return step


def rejax_ppo(
    env, steps, envs, rollout, minibatches, epochs, learning_rate, checks, optimistic=False
):
    """Success is that of rejax's own evaluation, which is left out when there is one check."""
    from rejax import PPO

    env, params = for_rejax(env, auto_reset=not optimistic)
    learner = (
        type("Optimistic", (PPO,), {"vmap_step": property(optimistic_step)}) if optimistic else PPO
    )
    agent = learner.create(
        env=env,
        env_params=params,
        agent_kwargs={"activation": "tanh", "hidden_layer_sizes": (64, 64)},
        total_timesteps=steps,
        eval_freq=steps // checks,
        skip_initial_evaluation=True,
        num_envs=envs,
        num_steps=rollout,
        num_minibatches=minibatches,
        num_epochs=epochs,
        learning_rate=learning_rate,
        max_grad_norm=0.5,
    )
    if checks == 1:
        agent = agent.replace(eval_callback=lambda *_: (jnp.zeros(1), jnp.zeros(1)))

    def train(key):
        state, (_, returns) = agent.train(key)
        return (state.actor_ts.params, state.critic_ts.params), (returns > 0).mean(axis=1)

    return train


if __name__ == "__main__":
    settings = {"checks": 1} | json.loads(sys.argv[1])
    optimistic = functools.partial(rejax_ppo, optimistic=True)
    build = {"navix": navix_ppo, "rejax": rejax_ppo, "optimistic": optimistic}[settings.pop("peer")]
    seeds = settings.pop("seeds", 1)
    train, key = build(**settings), jax.random.PRNGKey(0)
    if seeds > 1:
        train, key = jax.vmap(train), jax.random.split(key, seeds)
    began = time.perf_counter()
    compiled = jax.jit(train).lower(key).compile()
    compile_seconds = time.perf_counter() - began
    for _ in itertools.chain([None], sys.stdin):
        began = time.perf_counter()
        _, success = jax.block_until_ready(compiled(key))
        seconds, solved = time.perf_counter() - began, np.flatnonzero(success >= 0.95)
        result = {"rate": seeds * settings["steps"] / seconds, "compile": compile_seconds}
        # How long the run went on after it first solved the task; that is not held against it.
        result["spare"] = seconds * (1 - (solved[0] + 1) / len(success)) if len(solved) else None
        print(json.dumps(result | {"success": float(np.nan_to_num(success).max())}), flush=True)
