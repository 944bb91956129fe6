"""Parts on their own: stepping an environment with random actions, and multiplying matrices."""

import os

import jax
import jax.numpy as jnp
from timing import serve, settings


def compiled(work, function, *arguments, options=None):
    program = jax.jit(function).lower(*arguments).compile(options)
    return work, lambda: jax.block_until_ready(program(*arguments))


def ours(env="MiniGrid-DoorKey-8x8-v0", envs=256, steps=512):
    """Training's own rollout with a uniform policy, which keeps every image. A core is a device."""
    cores = len(os.sched_getaffinity(0))
    jax.config.update("jax_num_cpu_devices", cores)
    from hybrid_jax.assembly import assemble, configure
    from hybrid_jax.backend.compiling import compiler_options
    from hybrid_jax.ppo.noise import Noise
    from hybrid_jax.ppo.rollout import take
    from hybrid_jax.ppo.team import Team
    from hybrid_jax.training.placement import BY_LANE, Placement
    from hybrid_jax.training.program import Program
    from hybrid_jax.training.schedule import at_the_end, traced_settings

    config, parts = configure(None, {"env": env, "method": "ppo", "observation": "symbolic"})
    program, placement = Program.of(config, assemble(config, parts)[0]), Placement(cores, Team())
    pool, _ = jax.jit(Program.pools)(program)
    ready = program.env.replace(settings=at_the_end(traced_settings(config)), pool=pool)

    def run(env, key):
        uniform = jnp.zeros((envs, 7)), jnp.zeros(envs), None
        first, noise = take(env.pool, slice(envs)), Noise.draw(key, (steps, envs))
        kept = program.fused().ppo.collect(env, lambda *_: uniform, first, None, noise)[1]
        return kept.observation, kept.feedback

    keys = placement.spread(jax.random.split(jax.random.PRNGKey(0), cores))
    on_each_core = placement.for_each_lane(run, (BY_LANE,), BY_LANE)
    arguments = (placement.share(ready),), keys
    return compiled(cores * envs * steps, on_each_core, *arguments, options=compiler_options(2))


def stock_navix(envs=256, steps=512):
    from jax_peers import make_navix

    env = make_navix("Navix-DoorKey-8x8-v0")

    def step(timestep, actions):
        timestep = jax.vmap(env.step)(timestep, actions)
        return timestep, timestep.observation

    def run(key):
        first = jax.vmap(env.reset)(jax.random.split(key, envs))
        return jax.lax.scan(step, first, jax.random.randint(key, (steps, envs), 0, 7))[1]

    return compiled(envs * steps, run, jax.random.PRNGKey(0))


def stock_craftax(envs, steps):
    """Craftax's own step and observation, with no reset."""
    from craftax.craftax_env import make_craftax_env_from_name

    env = make_craftax_env_from_name("Craftax-Classic-Symbolic-v1", auto_reset=False)

    def step(states, key):
        actions = jax.random.randint(key, (envs,), 0, env.num_actions)
        observations, states, *_ = jax.vmap(env.step)(jax.random.split(key, envs), states, actions)
        return states, observations

    key = jax.random.PRNGKey(0)
    _, first = jax.jit(jax.vmap(env.reset))(jax.random.split(key, envs))
    return compiled(
        envs * steps, lambda *x: jax.lax.scan(step, *x), first, jax.random.split(key, steps)
    )


def multiply_adds(side):
    """A chain of products of square matrices."""

    def chain(matrix):
        return jax.lax.fori_loop(0, count, lambda _, product: product @ matrix, matrix)

    count = 2**33 // side**3
    return compiled(count * side**3, chain, jnp.eye(side))


KERNELS = {"ours": ours, "navix": stock_navix, "craftax": stock_craftax, "matmul": multiply_adds}
given = settings()
serve(*KERNELS[given.pop("kernel")](**given))
