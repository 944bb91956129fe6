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
    from hybrid_jax.assembly import assemble, configure
    from hybrid_jax.backend.compiling import compiler_options
    from hybrid_jax.ppo.noise import Noise
    from hybrid_jax.ppo.rollout import rollout, take
    from hybrid_jax.training.program import Program
    from hybrid_jax.training.schedule import at_the_end, traced_settings

    config, parts = configure(None, {"env": "MiniGrid-DoorKey-8x8-v0", "method": "ppo"})
    program = Program.of(config, assemble(config, parts)[0])
    pool, _ = jax.jit(Program.pools)(program)
    env, act = (
        program.env.replace(settings=at_the_end(traced_settings(config))),
        program.fused().ppo.act,
    )

    def run(env, key):
        uniform = jnp.zeros((ENVS, 7)), jnp.zeros(ENVS), None
        first, noise = take(env.pool, slice(ENVS)), Noise.draw(key, (STEPS, ENVS))
        return rollout(env, lambda *_: uniform, first, None, noise, act)[1].observation

    arguments = env.replace(pool=pool), jax.random.PRNGKey(0)
    return timer(ENVS * STEPS, run, *arguments, options=compiler_options(2))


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
