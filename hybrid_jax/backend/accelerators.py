"""Running on an NVIDIA card."""

import os
import warnings
from pathlib import Path

import jax

# Without this, XLA may add in any order and picks kernels by timing them, so a resume would drift.
GPU_OPTIONS = {"xla_gpu_deterministic_ops": True}
DRIVER = Path("/dev/nvidiactl")


def warn_of_an_idle_card() -> None:
    """Says so if there is a card that JAX cannot use, unless the user has chosen the CPU."""
    is_chosen = jax.config.values["jax_platforms"] or "CUDA_VISIBLE_DEVICES" in os.environ
    if DRIVER.exists() and not is_chosen and jax.default_backend() == "cpu":
        warnings.warn(
            "this machine has an NVIDIA card, but JAX runs on the CPU; install hybrid-jax's `cuda` "
            "extra, or set JAX_PLATFORMS=cpu to stay on the CPU",
            stacklevel=1,
        )
