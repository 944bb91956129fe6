import warnings

import jax
import pytest

from hybrid_jax.backend import accelerators


def test_xla_knows_the_options_for_a_gpu():
    assert jax.jit(lambda x: x + 1).lower(1).compile(accelerators.GPU_OPTIONS)(1) == 2


@pytest.mark.skipif(
    jax.default_backend() != "cpu" or bool(jax.config.jax_platforms), reason="chosen"
)
def test_a_card_that_jax_cannot_use_is_pointed_out_unless_it_is_hidden(monkeypatch, tmp_path):
    monkeypatch.setattr(accelerators, "DRIVER", tmp_path)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    with pytest.warns(UserWarning, match="`cuda` extra"):
        accelerators.warn_of_an_idle_card()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with warnings.catch_warnings(action="error"):
        accelerators.warn_of_an_idle_card()
