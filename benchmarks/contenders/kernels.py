"""Parts on their own: stepping an environment with random actions, and multiplying matrices."""

import itertools
import json
import sys
import time

import jax
import jax.numpy as jnp

ENVS, STEPS, SIDE = 256, 512, 2048


def timer(work, function, *arguments, options=None):
    """A function that gives the rate at which `function` does its `work`."""
    compiled = jax.jit(function).lower(*arguments).compile(options)

    def rate():
        began = time.perf_counter()
        jax.block_until_ready(compiled(*arguments))
        return work / (time.perf_counter() - began)

    return rate


def ours():
    from hybrid_jax.assembly import Parts, assemble, task_for
    from hybrid_jax.backend.compiling import compiler_options, tracing
    from hybrid_jax.config import Config
    from hybrid_jax.ppo.rollout import Noise, rollout, take
    from hybrid_jax.training.program import Program

    config = Config(env="MiniGrid-DoorKey-8x8-v0", method="ppo")
    guided, _ = assemble(config, Parts(), task_for(config, Parts()))
    pool, _ = jax.jit(Program.pools)(Program.of(config, Parts(), guided))

    def run(guided, pool, key):
        uniform = jnp.zeros((ENVS, 7)), jnp.zeros(ENVS)
        first, noise = take(pool, slice(ENVS)), Noise.draw(key, (STEPS, ENVS))
        return rollout(guided, None, lambda _: uniform, first, pool, noise)[1].observation

    with tracing():
        key = jax.random.PRNGKey(0)
        return timer(ENVS * STEPS, run, guided, pool, key, options=compiler_options(2))


def stock_navix():
    from jax_peers import make_env

    env = make_env("Navix-DoorKey-8x8-v0")

    def step(timestep, actions):
        timestep = jax.vmap(env.step)(timestep, actions)
        return timestep, timestep.observation

    def run(key):
        first = jax.vmap(env.reset)(jax.random.split(key, ENVS))
        return jax.lax.scan(step, first, jax.random.randint(key, (STEPS, ENVS), 0, 7))[1]

    return timer(ENVS * STEPS, run, jax.random.PRNGKey(0))


def multiply_adds():
    return timer(SIDE**3, jnp.matmul, *jnp.ones((2, SIDE, SIDE)))


KERNELS = {"ours": ours, "navix": stock_navix, "matmul": multiply_adds}
rate = KERNELS[json.loads(sys.argv[1])["kernel"]]()
for _ in itertools.chain([None], sys.stdin):
    print(json.dumps({"rate": rate()}), flush=True)
