"""A trained policy that needs nothing but the environment's observations."""

import functools
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from hybrid_envs.files import write_whole
from hybrid_envs.interface import Interface
from hybrid_envs.jax_settings import typed_key
from hybrid_jax import tasks
from hybrid_jax.analysis.acting import KEY, Actor, act
from hybrid_jax.assembly import parts_of
from hybrid_jax.entry import entry_point
from hybrid_jax.errors import InputError
from hybrid_jax.ppo.rollout import take
from hybrid_jax.storage.folder import RunFolder
from hybrid_jax.storage.trees import weights_in
from hybrid_jax.training.lanes import lane_of
from hybrid_jax.training.networks import default_network
from hybrid_jax.training.restoring import last_weights

PLATFORMS = ("cpu", "cuda", "tpu")  # on which an exported policy runs


class Policy:
    """Call `reset` when an episode begins, and then `act` on each observation in turn.

    `copy.copy(policy)` gives one with a memory of its own, for another environment.

    Attributes:
        first_memory: what `function` is given on an episode's first step. It is all zeros.
        rng: the NumPy generator from which actions are sampled.
    """

    def __init__(self, actor: Actor, params: Any) -> None:
        self._actor, self._params = actor, jax.device_put(params)
        size = jax.eval_shape(lambda params: actor.no_memory(params)[0], params).size
        self.first_memory = np.zeros(size, np.float32)
        self.rng = np.random.default_rng(0)
        self._memory: Any = None

    def reset(self, which: Any = None) -> None:
        """Forgets the episode so far. In a batch, `which` may flag the environments that do."""
        if which is None or self._memory is None:
            self._memory = None
            return
        flags, batch = np.asarray(which), self._memory.shape[:-1]
        if flags.dtype != bool or flags.shape != batch:
            raise InputError(f"reset needs a flag for each environment, of shape {batch}")
        if flags.any():
            self._memory = np.where(flags[..., None], self.first_memory, self._memory)

    @entry_point
    def act(self, observation: Any, greedy: bool = False) -> Any:
        """The action for an observation as the environment gave it, or actions for a batch.

        A batch has one more leading axis in every array, as vector environments give it.
        """
        numbers, batch = self._checked(self.numbers(observation))
        if self._memory is None or not self.first_memory.size:
            self._memory = np.zeros((*batch, self.first_memory.size), np.float32)
        if self._memory.shape[:-1] != batch:
            raise InputError("the number of environments has changed; call policy.reset() first")
        key = self.rng.integers(2**32, size=2, dtype=np.uint32)
        self._memory, action = act(
            self._actor, bool(greedy), self._params, self._memory, numbers, key
        )
        action = np.asarray(action)
        return action.item() if action.shape == () and action.dtype.kind == "i" else action

    @entry_point
    def numbers(self, observation: Any) -> Any:
        """An observation as `function` takes it. That differs only in a grid's mission."""
        return self._actor.interface.numbers(observation)

    def _checked(self, numbers: Any) -> tuple[Any, tuple[int, ...]]:
        """`numbers` with the task's types, and the shape of the batch, which may be ()."""
        structure: Any
        example, structure = jax.tree.flatten(self._actor.interface.example)
        try:
            given = [np.asarray(each) for each in structure.flatten_up_to(numbers)]
        except (TypeError, ValueError):
            given = []
        batch = given[0].shape[: max(given[0].ndim - example[0].ndim, 0)][:1] if given else ()
        if [each.shape for each in given] != [batch + each.shape for each in example] or any(
            each.dtype.kind not in "biuf" for each in given
        ):
            wanted = jax.tree.map(
                lambda each: f"{each.dtype}{list(each.shape)}", self._actor.interface.example
            )
            found = " and ".join(f"{each.dtype}{list(each.shape)}" for each in given)
            raise InputError(
                f"an observation has to be {wanted}, or a batch of those, not "
                f"{found or 'this ' + type(numbers).__name__}"
            )
        with np.errstate(invalid="ignore"):
            typed = [x.astype(wanted.dtype) for x, wanted in zip(given, example, strict=True)]
        for before, after in zip(given, typed, strict=True):
            if before.dtype.kind == "f" and not np.isfinite(before).all():
                raise InputError("the observation holds NaN or infinity")
            if after.dtype.kind in "biu" and not np.array_equal(before, after):
                raise InputError(
                    f"the observation has values that are no {after.dtype}; pass it as the "
                    "environment gave it, with no scaling"
                )
        numbers = jax.tree.unflatten(structure, typed)
        self._actor.interface.check(numbers)
        return numbers, batch

    def function(self, greedy: bool = False) -> Callable:
        """A pure JAX function `(memory, observation, key) -> (memory, action)` of one environment.

        It can be jitted, vmapped and scanned. The memory begins as `first_memory`.
        """
        step = entry_point(functools.partial(self._actor.step, bool(greedy), self._params))

        def function(memory: Float[Array, "memory"], observation: Any, key: PRNGKeyArray) -> Any:
            return step(memory, self.numbers(observation), typed_key(key))

        return function

    @entry_point
    def export(self, path: str | Path, greedy: bool = False, batch: bool = False) -> None:
        """Writes `function` with its weights, for `jax.export.deserialize`. It needs only JAX.

        Args:
            path: the file.
            greedy: take the likeliest action, and ignore the key.
            batch: give the memory and the observation a leading axis of any size.
        """
        axes = jax.export.symbolic_shape("environments") if batch else ()
        memory, numbers = jax.tree.map(
            lambda each: jax.ShapeDtypeStruct((*axes, *each.shape), each.dtype),
            (self.first_memory, self._actor.interface.example),
        )

        step = functools.partial(act, self._actor, bool(greedy), self._params)
        exported = jax.export.export(jax.jit(step), platforms=PLATFORMS)(memory, numbers, KEY)
        write_whole(Path(os.path.expanduser(path)), bytes(exported.serialize()))


def _interface_and_network(folder: RunFolder, objects: Mapping[str, Any]) -> tuple[Interface, Any]:
    """A run whose record describes its observations needs no task, unless it is given one."""
    config, record = folder.config, folder.task
    is_described = bool(record.get("interface")) and objects.get("env") is None
    parts = parts_of(objects, None if is_described else config)
    is_other = bool(parts.env and tasks.name_of(parts.env) != config.env)
    unneeded = ["env"] * (is_described or is_other) + ["captioner"] * (parts.captioner is None)
    folder.check_parts(parts, unneeded)
    record = tasks.record_for_another(record) if is_other else record
    return tasks.interface_of(config, parts.env, record), parts.network


@entry_point
def load_policy(run: str | Path, seed: int | None = None, point: int = 0, **objects: Any) -> Policy:
    """One trained policy of a run that has `standalone`, or is plain PPO.

    Args:
        run: a run folder.
        seed: which of its seeds; by default the first.
        point: which point of its sweep, counted from 0.
        **objects: the `network` that the run was trained with, if any. An `env` that was a Python
            object is needed only if its observations are more than arrays in dicts and tuples.

    Returns:
        A `Policy`.

    Example:
        policy = load_policy("runs/alone", seed=0)
        observation, _ = env.reset()
        policy.reset()
        env.step(policy.act(observation))
    """
    folder = RunFolder(run)
    config = folder.config
    if config.method == "hybrid" and not config.standalone:
        raise InputError(
            f"the policy of {folder.path} is told its subgoals, so it cannot act on observations "
            "alone; use load_agent, or train with standalone"
        )
    lane = lane_of(config, seed, point, run)
    interface, own = _interface_and_network(folder, objects)
    module = default_network(config, interface.action_space) if own is None else own
    actor = Actor.of(module, interface, config)
    _, arrays = last_weights(folder)
    try:
        return Policy(actor, take(weights_in(arrays, actor.weight_shapes()), lane))
    except InputError:
        if objects.get("env") is None:
            raise
        raise InputError(
            f"the policy of {folder.path} was made for the observations and actions of "
            f"{config.env}, and this env has others"
        ) from None
