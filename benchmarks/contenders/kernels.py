"""Parts on their own: stepping an environment with random actions, and multiplying matrices."""

import json
import statistics
import sys
import time

import jax
import jax.numpy as jnp

ENVS, STEPS, SIDE = 256, 512, 2048


def seconds(function, *arguments):
    compiled, times = jax.jit(function).lower(*arguments).compile(), []
    for _ in range(5):
        began = time.perf_counter()
        jax.block_until_ready(compiled(*arguments))
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def ours():
    from hybrid_jax.assembly import Parts, assemble, task_for
    from hybrid_jax.config import Config
    from hybrid_jax.ppo.rollout import Noise, rollout, take
    from hybrid_jax.runs.program import Program

    config = Config(env="MiniGrid-DoorKey-8x8-v0", method="ppo")
    guided, _ = assemble(config, Parts(), task_for(config, Parts()))
    pool, _ = jax.jit(Program.pools)(Program.of(config, Parts(), guided))

    def run(guided, pool, key):
        first = take(pool, slice(ENVS))
        return rollout(
            guided,
            None,
            lambda _: jnp.zeros((ENVS, 7)),
            first,
            pool,
            Noise.draw(key, (STEPS, ENVS), 7),
        )[1].observation

    return ENVS * STEPS / seconds(run, guided, pool, jax.random.PRNGKey(0))


def stock_navix():
    from jax_peers import make_env

    env = make_env("Navix-DoorKey-8x8-v0")

    def step(timestep, actions):
        timestep = jax.vmap(env.step)(timestep, actions)
        return timestep, timestep.observation

    def run(key):
        first = jax.vmap(env.reset)(jax.random.split(key, ENVS))
        return jax.lax.scan(step, first, jax.random.randint(key, (STEPS, ENVS), 0, 7))[1]

    return ENVS * STEPS / seconds(run, jax.random.PRNGKey(0))


def multiply_adds():
    return SIDE**3 / seconds(jnp.matmul, *jnp.ones((2, SIDE, SIDE)))


kernel = {"ours": ours, "navix": stock_navix, "matmul": multiply_adds}[
    json.loads(sys.argv[1])["kernel"]
]
print(json.dumps({"rate": kernel()}))
