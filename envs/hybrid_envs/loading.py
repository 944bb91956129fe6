"""From an id or an object to its task. This is the one module that knows every kind."""

import dataclasses
import difflib
import importlib
import importlib.util
import sys
from collections.abc import Mapping
from typing import Any

import gymnasium
import jax

from hybrid_envs.adapters.gymnax_task import load_gymnax_task
from hybrid_envs.babyai import building as babyai
from hybrid_envs.babyai.interface import MissionInterface
from hybrid_envs.errors import TaskError, UnknownTask, blaming
from hybrid_envs.interface import Arrays, Interface
from hybrid_envs.minigrid import farama
from hybrid_envs.minigrid.building import is_tested, load_farama_task
from hybrid_envs.minigrid.encodings import ENCODINGS
from hybrid_envs.minigrid.full_view import FULL
from hybrid_envs.minigrid.ids import BUDGETS
from hybrid_envs.minigrid.interface import GridInterface
from hybrid_envs.sources import MOST_TASKS, Source, mixed
from hybrid_envs.task import Task

LAYOUTS = 2048  # a grid task's pool, unless another size is asked for
OURS = ("MiniGrid-", "BabyAI-")  # begin the ids of Gymnasium that run here
CRAFTAX = "Craftax-Classic-Symbolic-v1"
# A reset takes ten times as long as a step, and the observation is wide.
CRAFTAX_SETTINGS = {
    "steps": 1_000_000,
    "layouts": LAYOUTS,
    "observation": "planes",
    "scale_observations": False,
    "hidden": (128, 128),
    "envs": 64,
    "rollout": 8,
    "epochs": 2,
    "minibatches": 4,
    "gae_lambda": 0.6,
    "learning_rate": 2e-3,
}


def find(env: Any) -> Source:
    """Recognises an id by the registry that holds it, and an object by its class."""
    if isinstance(env, tuple | list) and env and all(isinstance(each, str) for each in env):
        env = ",".join(env)
    if isinstance(env, str):
        return _several(env) if "," in env else by_id(env)
    if isinstance(env, Task):
        return Source(None, env, lambda *_: env, identity=(env,))
    if isinstance(env, gymnasium.Env):
        return _farama(farama.unwrap(env), None)
    if "navix" in sys.modules and isinstance(env, sys.modules["navix"].Environment):
        return _navix(env, None)
    if isinstance(env, type):
        raise TaskError(f"env is the class {env.__name__}; pass an instance, {env.__name__}(...)")
    if isinstance(env, tuple | list) and (
        len(env) != 2 or isinstance(env[1], Task | gymnasium.Env)
    ):
        raise TaskError("several tasks have to be given by their ids; register yours first")
    env, params = env if isinstance(env, tuple | list) and len(env) == 2 else (env, None)
    if _is_from("craftax", env):
        return _craftax(env, params)
    if all(hasattr(env, method) for method in ("reset", "step", "action_space", "default_params")):
        return _gymnax(env, env.default_params if params is None else params)
    raise TaskError(
        "env has to be an id, a MiniGridEnv, a navix or gymnax environment, or a "
        f"hybrid_envs.Task, not a {type(env).__name__}"
    )


def _several(text: str) -> Source:
    ids = [each.strip() for each in text.split(",")]
    if not all(ids) or len(set(ids)) < len(ids) or len(ids) > MOST_TASKS:
        raise TaskError(f"give up to {MOST_TASKS} different ids, with a comma between each two")
    return mixed([by_id(each) for each in ids])


def by_id(text: str) -> Source:
    module, _, env_id = text.rpartition(":")
    if module:  # as in Gymnasium, a module whose import registers the id
        with blaming(f"importing {module}"):
            importlib.import_module(module)
    spec = gymnasium.registry.get(env_id)
    is_gymnasiums = spec is not None and str(spec.entry_point).startswith("gymnasium.")
    if spec and not is_gymnasiums:
        return _farama(farama.make_farama(env_id), env_id)
    if env_id == CRAFTAX:
        return _craftax()
    known = [CRAFTAX, *(name for name in gymnasium.registry if name.startswith(OURS))]
    # Importing navix takes seconds, and only its own ids can exist before it is imported.
    if "navix" in sys.modules or env_id.lower().startswith("navix"):
        import navix

        if env_id in navix.registry():
            return _navix(navix.make(env_id), env_id)
        known += navix.registry()
    if has_gymnax := importlib.util.find_spec("gymnax"):
        import gymnax

        if env_id in gymnax.registered_envs:
            with blaming(f"making {env_id}"):
                env, params = gymnax.make(env_id)
            return _gymnax(env, params, env_id)
        known += gymnax.registered_envs
    if is_gymnasiums:
        remedy = "write it as a hybrid_envs.Task" if has_gymnax else "install the `gymnax` extra"
        raise TaskError(f"Gymnasium's {env_id} does not run in JAX; {remedy}")
    nearest = difflib.get_close_matches(env_id[:100], known, n=1, cutoff=0)[0]
    raise UnknownTask(
        f"unknown task {env_id[:100]!r}; did you mean {nearest!r}? If a module of yours registers "
        "it, import that first or write MODULE:ID"
    )


def _farama(env: Any, env_id: str | None) -> Source:
    if babyai.is_level(env):
        return _babyai(env, env_id)
    tested = env_id in BUDGETS and is_tested(env)
    own = env if env_id else farama.private_copy(env)

    def load(layouts: int, held_out: int, observation: str) -> Task:
        task = load_farama_task(own, layouts, held_out, replays=not tested)
        return jax.device_put(task.observing(observation))

    budget = BUDGETS.get(env.spec.id) if env.spec and is_tested(env) else None
    settings = {"steps": budget} if budget else {}
    identity = () if tested else (own, farama.layouts_digest(own))
    return Source(
        env_id,
        env,
        load,
        is_grid=True,
        is_tested=tested,
        identity=identity,
        settings=settings,
        observations=(FULL, *ENCODINGS),
    )


def _babyai(env: Any, env_id: str | None) -> Source:
    is_faramas = babyai.is_faramas(env)
    tested = is_faramas and (env_id or "").startswith("BabyAI-")
    own = env if env_id else farama.private_copy(env)

    def load(layouts: int, held_out: int, observation: str) -> Task:
        kept_as = env_id if tested else None
        return jax.device_put(babyai.load_level(own, kept_as, layouts, held_out, observation))

    return Source(
        env_id,
        env,
        load,
        is_grid=True,
        has_missions=True,
        is_tested=tested,
        identity=() if tested else (own, farama.layouts_digest(own)),
        settings={"steps": babyai.budget(env), "layouts": babyai.LAYOUTS},
        observations=(FULL, *ENCODINGS),
    )


def _is_from(library: str, env: Any) -> bool:
    return type(env).__module__.startswith(f"{library}.")


def _navix(env: Any, env_id: str | None) -> Source:
    from hybrid_envs.adapters import navix_env, navix_task

    settings: dict[str, Any] = {"gamma": env.gamma}
    if isinstance(env, navix_env.MiniGridEnv):
        if not isinstance(env.observation_fn, navix_env.FirstPerson):
            raise TaskError(
                f"{env.env_id} trains on MiniGrid's view, not on another observation_fn; "
                "choose its encoding with the setting `observation`"
            )
        if type(env) is not navix_env.MiniGridEnv:
            raise TaskError(f"to change {env.env_id}, subclass Farama's environment instead")
        source = by_id(env.env_id)
        if env.max_steps != env.task.max_steps:
            original = env.task.original()
            original.max_steps = env.max_steps
            source = _farama(original, None)
        settings |= {**source.settings, "layouts": env.task.pool_size}
        return dataclasses.replace(source, settings=settings)
    if navix_task.has_own_observation(env):
        settings |= {"observation": "own", "scale_observations": True}

    def load(layouts: int, held_out: int, observation: str) -> Task:
        return navix_task.load_navix_task(env, layouts, held_out, observation)

    identity = () if env_id and _is_from("navix", env) else (env,)
    return Source(
        env_id,
        env,
        load,
        is_grid=True,
        identity=identity,
        settings=settings,
        observations=("own", *ENCODINGS),
    )


def _gymnax(env: Any, params: Any, env_id: str | None = None) -> Source:
    task = load_gymnax_task(env, params)
    settings = {"scale_observations": not task.observes_flags}
    identity = () if env_id and _is_from("gymnax", env) else (env, params)
    return Source(env_id, env, lambda *_: task, identity=identity, settings=settings)


def _craftax(env: Any = None, params: Any = None) -> Source:
    if not importlib.util.find_spec("craftax"):
        raise TaskError(f"{CRAFTAX} needs the `craftax` extra")
    from hybrid_envs.adapters.craftax_facts import FACTS
    from hybrid_envs.adapters.craftax_task import load_craftax_task

    task = load_craftax_task(env, params)

    def load(layouts: int, held_out: int, observation: str) -> Task:
        return task.replace(observation=observation)

    source = Source(
        CRAFTAX,
        env,
        load,
        is_tested=True,
        settings=CRAFTAX_SETTINGS,
        facts=FACTS,
        observations=("planes", "own"),
    )
    return (
        source if env is None else dataclasses.replace(source, env_id=None, identity=(env, params))
    )


def recorded_interface(record: Mapping[str, Any]) -> Interface:
    """The interface that has this `Interface.record`."""
    if record["kind"] == "babyai":
        return MissionInterface(record["width"])
    return Arrays(record) if record["kind"] == "arrays" else GridInterface(record["width"], FULL)
