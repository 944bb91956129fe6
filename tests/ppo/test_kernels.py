"""Kernels change how a program is compiled, and never what it computes."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from hybrid_jax.backend.compiling import compiler_options, tracing
from hybrid_jax.backend.kernels import kernel
from hybrid_jax.ppo.rollout import Noise, rollout, sample, take
from hybrid_jax.training.program import Program
from support import guided_task, knobs

ENVS = 8


def compiled(function, *arguments):
    with tracing():
        return jax.jit(function).lower(*arguments).compile(compiler_options(2))


def test_a_rollout_is_the_same_in_a_kernel(env_id):
    """The step that is checked against Farama and certified is the step that training runs."""

    def collect(guided, noise):
        pool, _ = Program(guided, None, 64).pools()
        outputs = jnp.zeros((ENVS, 7)).at[:, 2].set(1), jnp.zeros(ENVS)
        numbers = knobs(horizon=0.8, period=17, budget=11)
        return rollout(guided, numbers, lambda _: outputs, take(pool, slice(ENVS)), pool, noise)

    arguments = guided_task(env_id), Noise.draw(jax.random.PRNGKey(0), (1000, ENVS))
    in_kernels = compiled(collect, *arguments)
    assert ("xla_cpu_small_call" in in_kernels.as_text()) == (jax.default_backend() == "cpu")
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, atol=1e-6),
        in_kernels(*arguments),
        jax.jit(collect)(*arguments),
    )


def test_inputs_may_be_empty_unused_or_simplified_away():
    def function(used, empty, unused, index):
        return used + empty.sum() + jax.lax.dynamic_slice(used[:1], [index], [1])

    arguments = jnp.arange(1.0, 4), jnp.zeros((3, 0)), jnp.ones(2), 5
    assert compiled(lambda *a: kernel(function)(*a), *arguments)(*arguments).tolist() == [2, 3, 4]


def test_actions_are_drawn_with_the_policys_chances():
    chances = np.array([0, 0.5, 0.125, 0, 0.375, 0])
    logits = jnp.log(chances) + 200
    words = np.linspace(0, 2**32 - 1, 8000).astype(np.uint32)[:, None]
    actions, log_probs = jax.vmap(sample, (None, 0))(logits, Noise(words).uniform)
    assert np.bincount(actions, minlength=6) / 8000 == pytest.approx(chances, abs=1e-3)
    assert np.exp(log_probs) == pytest.approx(chances[actions], abs=1e-4)
