"""The compiled programs of a run, with its lanes spread over every device of every process.

A lane is one seed at one point of the sweep.
"""

import dataclasses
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

from hybrid_jax.backend.compiling import compiler_options, cores, shard, tracing
from hybrid_jax.config import Config
from hybrid_jax.errors import InputError
from hybrid_jax.ppo.learner import Learning
from hybrid_jax.ppo.network import ActorCritic
from hybrid_jax.ppo.rollout import Actors, take
from hybrid_jax.ppo.team import AXIS
from hybrid_jax.training.program import Program, RunState, numbers_of, sweep_points

LARGEST_SMALL_LAYER = 2**16  # rows × width, up to which threads cost more than they save
SHARED = PartitionSpec()
BY_LANE: Any = PartitionSpec("lanes")
BY_ENV: Any = PartitionSpec("lanes", AXIS)
STATE = RunState(Learning(BY_LANE, BY_LANE, BY_ENV), BY_ENV, BY_LANE)


def lanes_of(config: Config) -> list[dict[str, Any]]:
    seeds = range(config.seed, config.seed + config.seeds)
    return [point | {"seed": seed} for point in sweep_points(config) for seed in seeds]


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
        devices, team = jax.devices(), program.ppo.team
        if jax.process_count() == 1:
            if len(devices) >= team.groups * self.count:
                team = dataclasses.replace(team, devices=team.groups)
            devices = devices[: self.count * team.devices]
        self.mesh = Mesh(np.reshape(devices, (-1, team.devices)), ("lanes", AXIS))
        places = self.mesh.shape["lanes"]
        self.rows = np.arange(-(-self.count // places) * places) % self.count
        program = program.replace(ppo=dataclasses.replace(program.ppo, team=team))
        numbers = {
            name: np.array([lane.get(name, value) for lane in lanes], value.dtype)
            for name, value in numbers_of(config).items()
        }
        self.numbers = self.spread(numbers)
        self.keys = self.spread(np.array([(0, lane["seed"]) for lane in lanes], np.uint32))
        self.program = self._share(program)
        self.compile_seconds = 0.0
        layer = config.batch // config.minibatches * max(config.hidden)
        self.small = type(program.ppo.network) is ActorCritic and layer <= LARGEST_SMALL_LAYER

    def _on_mesh(self, specs: Any) -> Any:
        return jax.tree.map(lambda spec: NamedSharding(self.mesh, spec), specs)

    def _share(self, tree: Any) -> Any:
        return jax.device_put(jax.device_get(tree), self._on_mesh(SHARED))

    def spread(self, tree: Any, specs: Any = BY_LANE) -> Any:
        """Host arrays with a row for each lane, on the devices. Spare places repeat lanes."""
        return jax.device_put(take(tree, self.rows), self._on_mesh(specs))

    def fetch(self, tree: Any) -> Any:
        if jax.process_count() > 1:
            tree = multihost_utils.process_allgather(tree, tiled=True)
        return take(jax.device_get(tree), slice(self.count))

    def anyone(self, flags: list[bool]) -> list[bool]:
        """For each flag, whether any process has it set, so that all decide alike."""
        if jax.process_count() == 1:
            return flags
        return multihost_utils.process_allgather(np.array(flags)).any(axis=0).tolist()

    def _trace(self, function: Callable, arguments: tuple, specs: tuple, results: Any) -> Any:
        """`function` of each lane. Its first argument is shared; a last `STATE` is consumed."""

        def on_device(shared: tuple, *by_lane: Any) -> Any:
            one = functools.partial(function, *shared)
            if jax.default_backend() == "cpu":  # in turn, so each computes as it would alone
                return jax.lax.map(lambda arguments: one(*arguments), by_lane)
            return jax.vmap(one)(*by_lane)

        sharded = shard(on_device, self.mesh, specs, results)
        donated = len(specs) - 1 if specs[-1] is STATE else ()
        return jax.jit(sharded, donate_argnums=donated).trace(*arguments)

    def _like(self, shapes: Any, specs: Any) -> Any:
        return jax.tree.map(
            lambda s, sharding: jax.ShapeDtypeStruct(s.shape, s.dtype, sharding=sharding),
            shapes,
            jax.tree.broadcast(self._on_mesh(specs), shapes),
        )

    def compile(self, training: bool = True) -> None:
        """Compiles from shapes alone, each program while the next is traced."""
        began, lanes, jobs = time.perf_counter(), (self.numbers, self.keys), {}
        with tracing(), ThreadPoolExecutor() as threads:

            def start(name: str, traced: Any, level: int) -> None:
                options = compiler_options(
                    level, self.small, cores() > len(self.mesh.local_devices)
                )
                jobs[name] = threads.submit(traced.lower().compile, options)

            pools = jax.jit(Program.pools).trace(self.program)
            start("pools", pools, 0)
            pool, held_out = self._like(pools.out_info, SHARED)
            shared: tuple = self.program, pool
            init = self._trace(Program.init, (shared, self.keys), (SHARED, BY_LANE), STATE)
            self.shapes = self._like(init.out_info, STATE)
            specs = SHARED, BY_LANE, BY_LANE
            arguments: tuple = (self.program, held_out), *lanes, self.shapes.learning.params
            evaluate = self._trace(Program.evaluate, arguments, (*specs, BY_LANE), BY_LANE)
            start("evaluate", evaluate, 1)
            if training:
                arguments = (*shared, np.zeros(2, np.int32)), *lanes, self.shapes
                advance = self._trace(_advance, arguments, (*specs, STATE), (STATE, BY_LANE))
                start("advance", advance, 2)
                start("init", init, 0)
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
