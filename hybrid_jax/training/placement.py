"""Where a run's lanes live: spread over every device of every process."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from hybrid_jax.ppo.rollout import take
from hybrid_jax.ppo.team import AXIS, Team

SHARED: Any = PartitionSpec()
BY_LANE: Any = PartitionSpec("lanes")
BY_ENV: Any = PartitionSpec("lanes", AXIS)


def _shard_map(function: Callable, mesh: Mesh, specs: tuple, results: Any) -> Callable:
    """`shard_map`, but empty arrays are made anew inside: JAX 0.11 crashes if one is passed in."""

    def sharded(*arguments: Any) -> Any:
        leaves, structure = jax.tree.flatten(arguments)
        by_leaf = tuple(jax.tree.leaves(jax.tree.broadcast(specs, arguments)))

        def inner(*given: Any) -> Any:
            local = [
                part
                if leaf.size
                else jnp.zeros(NamedSharding(mesh, spec).shard_shape(leaf.shape), leaf.dtype)
                for part, leaf, spec in zip(given, leaves, by_leaf, strict=True)
            ]
            return function(*jax.tree.unflatten(structure, local))

        mapped = jax.shard_map(
            inner, mesh=mesh, in_specs=by_leaf, out_specs=results, check_vma=False
        )
        return mapped(*[leaf if leaf.size else None for leaf in leaves])

    return sharded


class Placement:
    """A mesh of devices for `lanes` lanes. Each lane gets a whole team if there are enough."""

    def __init__(self, lanes: int, team: Team) -> None:
        devices = jax.devices()
        if jax.process_count() == 1:
            if jax.default_backend() == "cpu" and len(devices) >= team.groups * lanes:
                team = dataclasses.replace(team, devices=team.groups)
            devices = devices[: lanes * team.devices]
        self.lanes, self.team = lanes, team
        self.mesh = Mesh(np.reshape(devices, (-1, team.devices)), ("lanes", AXIS))
        places = self.mesh.shape["lanes"]
        self._rows = np.arange(-(-lanes // places) * places) % lanes  # spare places repeat lanes

    def _shardings(self, specs: Any, tree: Any) -> Any:
        shardings = jax.tree.map(lambda spec: NamedSharding(self.mesh, spec), specs)
        return jax.tree.broadcast(shardings, tree)

    def _put(self, tree: Any, specs: Any) -> Any:
        """Not `jax.device_put`, which needs every process to have as many devices."""

        def put(leaf: Any, sharding: NamedSharding) -> jax.Array:
            array = np.asarray(leaf, jnp.result_type(leaf))
            return jax.make_array_from_callback(array.shape, sharding, array.__getitem__)

        return jax.tree.map(put, tree, self._shardings(specs, tree))

    def share(self, tree: Any) -> Any:
        """The same arrays on every device."""
        return self._put(tree, SHARED)

    def spread(self, tree: Any, specs: Any = BY_LANE) -> Any:
        """Host arrays with a row for each lane, on the devices."""
        return self._put(take(tree, self._rows), specs)

    def _whole(self, tree: Any) -> Any:
        if jax.process_count() > 1:
            tree = jax.jit(_same, out_shardings=NamedSharding(self.mesh, SHARED))(tree)
        return jax.device_get(tree)

    def fetch(self, tree: Any) -> Any:
        """Spread arrays on the host of every process, with a row for each lane."""
        return take(self._whole(tree), slice(self.lanes))

    def anyone(self, flags: list[bool]) -> list[bool]:
        """For each flag, whether any process has it set, so that all decide alike."""
        if jax.process_count() == 1:
            return flags
        by_device = self._put(np.tile(flags, (self.mesh.size, 1)), BY_LANE)
        return self._whole(by_device).any(axis=0).tolist()

    def shaped_like(self, shapes: Any, specs: Any) -> Any:
        """Stand-ins for placed arrays, from which a program can be compiled."""
        return jax.tree.map(
            lambda s, sharding: jax.ShapeDtypeStruct(s.shape, s.dtype, sharding=sharding),
            shapes,
            self._shardings(specs, shapes),
        )

    def for_each_lane(self, function: Callable, specs: tuple, results: Any) -> Callable:
        """`function` over all lanes. Its shared arguments come first, as one tuple."""

        def on_device(shared: tuple, *by_lane: Any) -> Any:
            one = functools.partial(function, *shared)
            if jax.default_backend() == "cpu":  # in turn, so each computes as it would alone
                return jax.lax.map(lambda arguments: one(*arguments), by_lane)
            return jax.vmap(one)(*by_lane)

        return _shard_map(on_device, self.mesh, (SHARED, *specs), results)


def _same(tree: Any) -> Any:
    return tree
