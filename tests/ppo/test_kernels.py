"""Kernels change how a program is compiled, and never what it computes."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from hybrid_jax.backend.batches import restart_ended
from hybrid_jax.backend.compiling import compiler_options
from hybrid_jax.backend.kernels import kernel
from hybrid_jax.backend.layers import quick_gradients
from hybrid_jax.config import Config
from hybrid_jax.ppo.network import ActorCritic, Inputs
from hybrid_jax.ppo.noise import Noise
from hybrid_jax.ppo.rollout import Episodes, take
from hybrid_jax.training.program import Program
from support import QUICK_IDS, guided_task, shaping_settings

ENVS = 8
# These end on a cell, and by picking up, opening and saying done.
FAMILIES = ("LavaGap", "KeyCorridor", "RedBlue", "GoToDoor")
FEW_IDS = [env_id for env_id in QUICK_IDS if any(family in env_id for family in FAMILIES)]

pytestmark = pytest.mark.skipif(jax.default_backend() != "cpu", reason="kernels are for CPUs")


def compiled(function, *arguments):
    return jax.jit(function).lower(*arguments).compile(compiler_options(2))


def test_a_rollout_is_the_same_in_a_kernel(env_id):
    """The step that is checked against Farama and certified is the step that training runs."""

    def collect(program, noise):
        pool, _ = program.pools()
        outputs = jnp.zeros((ENVS, 7)).at[:, 2].set(1), jnp.zeros(ENVS), None
        settings = shaping_settings(horizon=0.8, period=17, budget=11)
        env = program.env.replace(settings=settings, pool=pool)
        return program.ppo.collect(env, lambda *_: outputs, take(pool, slice(ENVS)), None, noise)

    program = Program.of(Config(layouts=64, eval_episodes=1), guided_task(env_id))
    noise = Noise.draw(jax.random.PRNGKey(0), (1000, ENVS))
    in_kernels = compiled(collect, program.fused(), noise)
    assert "xla_cpu_small_call" in in_kernels.as_text()
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, atol=1e-6),
        in_kernels(program.fused(), noise),
        jax.jit(collect)(program, noise),
    )


def test_inputs_may_be_empty_unused_or_simplified_away():
    def function(used, empty, unused, index):
        return used + empty.sum() + jax.lax.dynamic_slice(used[:1], [index], [1])

    arguments = jnp.arange(1.0, 4), jnp.zeros((3, 0)), jnp.ones(2), 5
    assert compiled(lambda *a: kernel(function)(*a), *arguments)(*arguments).tolist() == [2, 3, 4]


@pytest.mark.parametrize("share", [0, 0.02, 0.5, 1])
def test_only_the_episodes_that_ended_are_replaced(share):
    def reset(key):
        return Episodes(jax.random.normal(key, (2, 3)), jax.random.bernoulli(key))

    old_keys, keys = jax.random.split(jax.random.PRNGKey(0), (2, 100))
    old, new = jax.vmap(reset)(old_keys), jax.vmap(reset)(keys)
    ended = np.random.default_rng(0).permutation(100) < 100 * share
    restarted = restart_ended(reset, old, jnp.asarray(ended), keys)
    for rows, expected in ((ended, new), (~ended, old)):
        jax.tree.map(np.testing.assert_allclose, take(restarted, rows), take(expected, rows))


@pytest.mark.parametrize("shared", [False, True])
def test_the_quick_gradients_are_flaxs_own(shared):
    network, key = ActorCritic(3, (32, 16), shared), jax.random.PRNGKey(0)
    inputs = Inputs(jax.random.normal(key, (20, 48)), jnp.ones((20, 0)), jnp.ones((20, 1)))

    def loss(params):
        return sum(jnp.sin(1 + output).sum() for output in network.apply(params, inputs))

    params = network.init(key, inputs)
    with quick_gradients():
        quick = jax.jit(jax.grad(loss)).trace(params)
    assert "optimization_barrier" in str(quick.jaxpr)
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5),
        quick.lower().compile()(params),
        jax.jit(jax.grad(loss))(params),
    )
