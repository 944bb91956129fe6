"""The compiled programs of a run, with its lanes spread over every device of every process.

A lane is one seed at one point of the sweep.
"""

import functools
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import psutil
from jax.experimental import multihost_utils
from jax.flatten_util import ravel_pytree
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array

from hybrid_jax.config import Config
from hybrid_jax.errors import InputError
from hybrid_jax.files import cache_folder
from hybrid_jax.ppo.rollout import Actors, take
from hybrid_jax.runs.program import Program, RunState, numbers_of, sweep_points

SHARED, BY_LANE = PartitionSpec(), PartitionSpec("lanes")


def lanes_of(config: Config) -> list[dict[str, Any]]:
    seeds = range(config.seed, config.seed + config.seeds)
    return [point | {"seed": seed} for point in sweep_points(config) for seed in seeds]


def keep_compiled_programs() -> None:
    """Turns on JAX's persistent cache, unless the caller has set one up."""
    if jax.config.jax_compilation_cache_dir is None:  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "programs"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def _options(level: int) -> dict[str, Any]:
    """For XLA on a CPU, where level 1 is as fast as 3 here and YNNPACK is slower at these sizes."""
    options = {"xla_backend_optimization_level": level, "xla_cpu_experimental_ynn_fusion_type": ""}
    return options if jax.default_backend() == "cpu" else {}


def _advance(
    program: Program, pool: Actors, span: Array, numbers: Any, key: Array, state: RunState
) -> Any:
    """The state after the updates in `span`, their summed metrics, and whether all is finite."""

    def update(index: Array, carry: tuple) -> tuple:
        state, metrics = program.update(pool, numbers, key, carry[0], index)
        return state, carry[1] + metrics

    state, sums = jax.lax.fori_loop(
        span[0], span[1], update, (state, jnp.zeros(len(program.metrics)))
    )
    return state, (sums, jnp.isfinite(ravel_pytree((state.learning.params, sums))[0]).all())


class Runner:
    def __init__(self, program: Program, config: Config) -> None:
        lanes = lanes_of(config)
        self.count = len(lanes)
        devices = jax.devices() if jax.process_count() > 1 else jax.devices()[: self.count]
        self.mesh = Mesh(devices, ("lanes",))
        self.rows = np.arange(-(-self.count // len(devices)) * len(devices)) % self.count
        numbers = {
            name: np.array([lane.get(name, value) for lane in lanes], value.dtype)
            for name, value in numbers_of(config).items()
        }
        self.numbers = self.spread(numbers)
        self.keys = self.spread(np.array([(0, lane["seed"]) for lane in lanes], np.uint32))
        self.program = self._share(program)
        self.compile_seconds = 0.0

    def _share(self, tree: Any) -> Any:
        return jax.device_put(jax.device_get(tree), NamedSharding(self.mesh, SHARED))

    def spread(self, tree: Any) -> Any:
        """Host arrays with a row for each lane, on the devices. Spare places repeat lanes."""
        return jax.device_put(take(tree, self.rows), NamedSharding(self.mesh, BY_LANE))

    def fetch(self, tree: Any) -> Any:
        if jax.process_count() > 1:
            tree = multihost_utils.process_allgather(tree, tiled=True)
        return take(jax.device_get(tree), slice(self.count))

    def anyone(self, flags: list[bool]) -> list[bool]:
        """For each flag, whether any process has it set, so that all decide alike."""
        if jax.process_count() == 1:
            return flags
        return multihost_utils.process_allgather(np.array(flags)).any(axis=0).tolist()

    def _lower(
        self, function: Callable, shared: tuple, by_lane: tuple, donate: bool = False
    ) -> Any:
        def on_device(shared: tuple, *by_lane: Any) -> Any:
            one = functools.partial(function, *shared)
            if jax.default_backend() == "cpu":  # in turn, so each computes as it would alone
                return jax.lax.map(lambda arguments: one(*arguments), by_lane)
            return jax.vmap(one)(*by_lane)

        specs = (SHARED, *[BY_LANE] * len(by_lane))
        sharded = jax.shard_map(
            on_device, mesh=self.mesh, in_specs=specs, out_specs=BY_LANE, check_vma=False
        )
        return jax.jit(sharded, donate_argnums=len(by_lane) if donate else ()).lower(
            shared, *by_lane
        )

    def _like(self, shapes: Any, spec: PartitionSpec) -> Any:
        sharding = NamedSharding(self.mesh, spec)
        return jax.tree.map(
            lambda s: jax.ShapeDtypeStruct(s.shape, s.dtype, sharding=sharding), shapes
        )

    def compile(self, training: bool = True) -> None:
        """Compiles from shapes alone, each program while the next is traced."""
        began, lanes = time.perf_counter(), (self.numbers, self.keys)
        with ThreadPoolExecutor() as threads:
            pools = jax.jit(Program.pools).lower(self.program)
            pool, held_out = self._like(pools.out_info, SHARED)
            jobs = {"pools": threads.submit(pools.compile, _options(0))}
            init = self._lower(Program.init, (self.program, pool), (self.keys,))
            self.shapes = self._like(init.out_info, BY_LANE)
            if training:
                jobs["init"] = threads.submit(init.compile, _options(0))
                shared = self.program, pool, np.zeros(2, np.int32)
                jobs["advance"] = threads.submit(
                    self._lower(_advance, shared, (*lanes, self.shapes), True).compile, _options(1)
                )
            evaluate = self._lower(
                Program.evaluate, (self.program, held_out), (*lanes, self.shapes.learning.params)
            )
            jobs["evaluate"] = threads.submit(evaluate.compile, _options(1))
        self.compiled = {name: job.result() for name, job in jobs.items()}
        self.compile_seconds = time.perf_counter() - began
        self._check_memory()
        self.pool, self.held_out = self.compiled["pools"](self.program)

    def _check_memory(self) -> None:
        uses: list[Any] = [program.memory_analysis() for program in self.compiled.values()]
        needed = max(
            u.temp_size_in_bytes + u.argument_size_in_bytes + u.output_size_in_bytes for u in uses
        )
        devices = self.mesh.local_devices
        limits = devices[0].memory_stats()  # None on a CPU, whose devices share the host's memory
        free = limits["bytes_limit"] if limits else psutil.virtual_memory().available / len(devices)
        if needed > free:
            raise InputError(
                f"this run needs {needed / 1e9:.1f} GB on each device and {free / 1e9:.1f} GB is "
                "free; lower envs, rollout, hidden, seeds or the sweep"
            )

    def init(self) -> RunState:
        return self.compiled["init"]((self.program, self.pool), self.keys)

    def advance(
        self, state: RunState, start: int, stop: int
    ) -> tuple[RunState, dict[str, np.ndarray], np.ndarray]:
        """Consumes `state`. Each lane's summed metrics and finiteness come to the host."""
        shared = self.program, self.pool, np.array([start, stop], np.int32)
        state, results = self.compiled["advance"](shared, self.numbers, self.keys, state)
        sums, finite = self.fetch(results)
        return state, self.program.named(sums), finite

    def evaluate(self, params: Any) -> dict[str, np.ndarray]:
        means = self.compiled["evaluate"](
            (self.program, self.held_out), self.numbers, self.keys, params
        )
        return {
            name: row
            for name, row in self.program.named(self.fetch(means)).items()
            if name != "episodes"
        }
