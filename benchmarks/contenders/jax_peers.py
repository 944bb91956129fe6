"""navix's PPO or rejax's PPO on a stock navix task, with 147 inputs and two 2×64 tanh networks."""

import itertools
import json
import sys
import time

import jax
import jax.numpy as jnp
import navix
import numpy as np
from navix import spaces


def make_env(name):
    return navix.make(
        name,
        observation_fn=lambda state: navix.observations.symbolic_first_person(state).ravel(),
        observation_space=spaces.Discrete.create(256, (147,), jnp.uint8),
    )


def navix_ppo(env, steps, envs, rollout, minibatches, epochs, learning_rate, checks):
    """Success is that of the training episodes in each stretch between checks."""
    from navix.agents import PPO, ActorCritic, PPOHparams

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


def rejax_ppo(env, steps, envs, rollout, minibatches, epochs, learning_rate, checks):
    """Success is that of rejax's own evaluation, which is left out when there is one check."""
    from rejax import PPO
    from rejax.compat.navix2gymnax import Navix2GymnaxEnv

    wrapped = Navix2GymnaxEnv(env)
    agent = PPO.create(
        env=wrapped,
        env_params=wrapped.default_params.replace(max_steps_in_episode=env.max_steps),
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
    build = {"navix": navix_ppo, "rejax": rejax_ppo}[settings.pop("peer")]
    seeds = settings.pop("seeds", 1)
    train, key = build(make_env(settings.pop("env")), **settings), jax.random.PRNGKey(0)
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
