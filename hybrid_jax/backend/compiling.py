"""Setting JAX and XLA up for a run."""

import contextlib
import gc
import os
from collections.abc import Iterator
from typing import Any

import jax

YNN_PRODUCTS = "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT"


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def use_every_core() -> None:
    """Makes each CPU core a device, unless the caller has chosen a number or JAX has started."""
    chosen = jax.config.jax_num_cpu_devices >= 0  # type: ignore[attr-defined]
    if not chosen and "device_count" not in os.environ.get("XLA_FLAGS", ""):
        with contextlib.suppress(RuntimeError):
            jax.config.update("jax_num_cpu_devices", cores())


@contextlib.contextmanager
def tracing() -> Iterator[None]:
    """Pauses Python's collector, which would only slow the tracing of a program."""
    collects = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collects:
            gc.enable()


def compiler_options(
    level: int, small: bool = True, spare_cores: bool = False, narrow: bool = False
) -> dict[str, Any]:
    """LLVM's `level` trades compiling for running. A `small` program has only small arrays.

    YNNPACK multiplies by `narrow` weights sooner than Eigen. Its other fusions are no faster.
    """
    is_hurried = jax.config.values["jax_disable_most_optimizations"]
    options: dict[str, Any] = {
        "xla_backend_optimization_level": 0 if is_hurried else level,
        "xla_cpu_prefer_vector_width": 512,  # where the processor has that
        "xla_cpu_experimental_ynn_fusion_type": YNN_PRODUCTS if narrow else "",
        # A team's device may wait for as long as the process is suspended.
        "xla_cpu_collective_call_terminate_timeout_seconds": 2**31 - 1,
    }
    skipped = ["tree_reduction_rewriter"] if small else []  # only long sums need it for precision
    if small or not spare_cores:  # handing work to another thread would cost more than it saves
        skipped.append("cpu-parallel-task-assigner")
        options["xla_cpu_multi_thread_eigen"] = False
    return options | {"xla_disable_hlo_passes": ",".join(skipped)}
