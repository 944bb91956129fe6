"""Compiling a run's program for all of its lanes, and calling it."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array

from hybrid_jax.backend.accelerators import GPU_OPTIONS
from hybrid_jax.backend.compiling import compiler_options, cores, tracing
from hybrid_jax.backend.executables import Executables
from hybrid_jax.backend.memory import check_fits
from hybrid_jax.config import Config
from hybrid_jax.guidance.environment import ON, by_part
from hybrid_jax.ppo.learner import LearnerState
from hybrid_jax.ppo.network import ActorCritic, GaussianActorCritic
from hybrid_jax.ppo.rollout import Episodes
from hybrid_jax.training.lanes import lanes_of
from hybrid_jax.training.placement import BY_ENV, BY_LANE, SHARED, Placement
from hybrid_jax.training.program import Program, RunState
from hybrid_jax.training.schedule import TracedSettings, horizon_at, traced_settings

LARGEST_SMALL_LAYER = 2**16  # rows × width, up to which threads cost more than they save
LARGEST_NARROW_LAYER = 2**15 - 1  # weights, up to which YNNPACK is quicker
# How each part of a run's state is spread over the devices.
LEARNING = LearnerState(BY_LANE, BY_LANE, BY_ENV, BY_LANE, BY_ENV, BY_ENV)
STATE = RunState(LEARNING, BY_ENV, BY_LANE, BY_LANE, BY_LANE)


def _advance(
    program: Program,
    pool: Episodes | None,
    span: Array,
    settings: TracedSettings,
    key: Array,
    state: RunState,
) -> Any:
    """The state after the updates in `span`, their summed metrics, and whether all is finite."""
    pool = program.begun_under(state.guide, pool)

    def update(index: Array, carry: tuple) -> tuple:
        state, metrics = program.update(pool, settings, key, carry[0], index)
        return state, carry[1] + metrics

    start = state, jnp.zeros(len(program.metrics))
    state, sums = jax.lax.fori_loop(span[0], span[1], update, start)
    return state, (sums, jnp.isfinite(ravel_pytree((state.learning.params, sums))[0]).all())


class Runner:
    """Call `compile` first. States and weights stay on the devices, placed by `placement`."""

    def __init__(self, program: Program, config: Config) -> None:
        lanes, self._task_name = lanes_of(config), config.env
        self.placement = Placement(len(lanes), program.ppo.team)
        self._is_fused = config.backend == "fused" and jax.default_backend() == "cpu"
        program = (program.fused() if self._is_fused else program).with_team(self.placement.team)
        self.program = self.placement.share(program)
        settings = {
            name: np.array([lane.get(name, value) for lane in lanes], value.dtype)
            for name, value in traced_settings(config).items()
        }
        keys = np.array([(0, lane["seed"]) for lane in lanes], np.uint32)
        self._settings, self._keys = self.placement.spread((settings, keys))
        layer = config.batch // config.minibatches * max(config.hidden)
        is_ours = type(program.ppo.network) in (ActorCritic, GaussianActorCritic)
        self._is_small = is_ours and layer <= LARGEST_SMALL_LAYER

    def _options(self, level: int, is_narrow: bool) -> dict[str, Any]:
        if self.placement.mesh.local_devices[0].platform == "gpu":
            return GPU_OPTIONS
        if not self._is_fused:
            return {}
        has_spare_cores = cores() > len(self.placement.mesh.local_devices)
        return compiler_options(level, self._is_small, has_spare_cores, is_narrow)

    def _has_narrow_layers(self) -> bool:
        weights = jax.tree.leaves(self.shapes.learning.params["params"])
        return self._is_small and all(x.size // len(x) <= LARGEST_NARROW_LAYER for x in weights)

    def compile(self, training: bool = True) -> None:
        """Compiles from shapes alone, each program while the next is traced."""
        began, placement, jobs = time.perf_counter(), self.placement, {}
        lanes, by_lane = (self._settings, self._keys), (BY_LANE, BY_LANE)
        kept = Executables(self._task_name, list(placement.mesh.devices.flat))

        def over_lanes(function: Callable, specs: tuple, results: Any) -> Any:
            consumed = len(specs) if specs[-1] is STATE else ()
            return jax.jit(
                placement.for_each_lane(function, specs, results), donate_argnums=consumed
            )

        with tracing(), ThreadPoolExecutor() as threads:

            def start(name: str, function: Any, arguments: tuple, level: int) -> Any:
                """Returns the shapes of the program's results."""
                options = self._options(level, name == "advance" and self._has_narrow_layers())
                key = kept.key(name, arguments, options)
                if program := kept.load(key, arguments):
                    jobs[name] = threads.submit(lambda: program)
                    return program.out_info
                traced = function.trace(*arguments)
                jobs[name] = threads.submit(kept.compile, key, traced.lower(), options)
                return traced.out_info

            is_costly = bool(self.program.layouts) and not self.program.env.is_simple
            pools = start("pools", jax.jit(Program.pools), (self.program,), int(is_costly))
            pool, held_out = placement.shaped_like(pools, SHARED)
            init = over_lanes(Program.init, (BY_LANE,), STATE)
            arguments: tuple = (self.program, pool), self._keys
            state = start("init", init, arguments, 0) if training else init.eval_shape(*arguments)
            self.shapes = placement.shaped_like(state, STATE)
            arguments = (
                (self.program, held_out),
                *lanes,
                self.shapes.learning.params,
                self.shapes.guide,
            )
            start("evaluate", over_lanes(Program.evaluate, 2 * by_lane, BY_LANE), arguments, 1)
            if training:
                advance = over_lanes(_advance, (*by_lane, STATE), (STATE, BY_LANE))
                span = np.zeros(2, np.int32)
                start("advance", advance, ((self.program, pool, span), *lanes, self.shapes), 2)
        self._compiled = {name: job.result() for name, job in jobs.items()}
        self.compile_seconds = time.perf_counter() - began
        check_fits(self._compiled.values(), placement.mesh.local_devices)
        self._pool, self._held_out = jax.block_until_ready(self._compiled["pools"](self.program))

    def init(self) -> RunState:
        state = self._compiled["init"]((self.program, self._pool), self._keys)
        return jax.block_until_ready(state)  # or its time would count as training's

    def advance(
        self, state: RunState, start: int, stop: int
    ) -> tuple[RunState, dict[str, np.ndarray], np.ndarray]:
        """Consumes `state`. Each lane's summed metrics and finiteness come to the host."""
        shared = self.program, self._pool, np.array([start, stop], np.int32)
        state, results = self._compiled["advance"](shared, self._settings, self._keys, state)
        sums, finite = self.placement.fetch(results)
        return state, self.program.named(sums), finite

    def horizons(self, state: RunState, updates: int) -> list[float]:
        """Each lane's h after that many updates."""
        settings, trust, record = self.placement.fetch((self._settings, state.trust, state.record))
        horizons = horizon_at(settings, updates, trust.weight, record)
        return [round(horizon, 4) for horizon in horizons.tolist()]

    def evaluate(self, params: Any, guides: Any) -> dict[str, np.ndarray]:
        """Each lane's means over evaluation's episodes."""
        shared = self.program, self._held_out
        means = self._compiled["evaluate"](shared, self._settings, self._keys, params, guides)
        named = self.program.named_means(self.placement.fetch(means))
        for name in named:
            if (part := by_part(name)) and part[0] != "episodes":
                named[name] = named[name] / named[f"episodes{ON}{part[1]}"]
        return {name: values for name, values in named.items() if not name.startswith("episodes")}
