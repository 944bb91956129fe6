"""Finding what is wrong with a task or a captioner, before anything long compiles."""

import numbers
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from hybrid_envs.captions import Captioner, check_caption
from hybrid_envs.errors import TaskError, blaming
from hybrid_envs.facts import Facts
from hybrid_envs.planning import workable_plans
from hybrid_envs.spaces import Box, Discrete
from hybrid_envs.task import Outcome, Task

EPISODES, MOST_STEPS = 16, 2000  # played at random by `check_values`
_KEY = jax.ShapeDtypeStruct((2,), jnp.uint32)


def _by_name(tree: Any) -> dict[str, str]:
    """The type and shape of each array, by its path."""
    return {
        jax.tree_util.keystr(path): f"{leaf.dtype}{list(leaf.shape)}"
        for path, leaf in jax.tree.leaves_with_path(tree)
    }


def _check_declarations(task: Task) -> None:
    name, space = type(task).__name__, getattr(task, "action_space", None)
    if not isinstance(space, Discrete | Box):
        raise TaskError(f"{name}.action_space has to be a hybrid_envs.Discrete or hybrid_envs.Box")
    if isinstance(space, Discrete) and not (
        isinstance(space.count, numbers.Integral) and space.count > 0
    ):
        raise TaskError(f"{name} has {space.count} actions; it needs a whole number above 0")
    if isinstance(space, Box) and not np.all(np.less(space.low, space.high)):
        raise TaskError(f"{name}'s actions have a lower bound that is not below the upper one")
    if not getattr(task, "max_steps", 0) >= 1:
        raise TaskError(f"{name} needs max_steps, a time limit of at least 1")


def check_shapes(task: Task, captioner: Captioner | Facts | None = None) -> None:
    """The checks that need only tracing, so that every run can afford them."""
    _check_declarations(task)
    with blaming("the task's reset"):
        state = jax.eval_shape(lambda task, key: task.reset(key), task, _KEY)
    with blaming("the task's step"):
        after, outcome = jax.eval_shape(
            lambda task, state, key: task.step(state, task.action_space.sample(key), key),
            *(task, state, _KEY),
        )
    first, second = _by_name(state), _by_name(after)
    for path in sorted(first.keys() | second.keys()):
        if first.get(path) != second.get(path):
            raise TaskError(
                f"state{path.removeprefix('.own')} is {first.get(path, 'absent')} after a reset "
                f"and {second.get(path, 'absent')} after a step; it has to stay the same"
            )
        if first[path].startswith("key"):
            raise TaskError(
                f"state{path.removeprefix('.own')} is a typed key, which no checkpoint can hold; "
                "use the key that step is given, or keep jax.random.key_data of it"
            )
    if not isinstance(outcome, Outcome):
        raise TaskError("the task's step has to return (state, hybrid_envs.Outcome(...))")
    for name, value in outcome._asdict().items():
        if value is not None and value.shape:
            raise TaskError(f"the task's `{name}` has the shape {value.shape}, not one value")
        if value is not None and name != "reward" and value.dtype != bool:
            raise TaskError(f"the task's `{name}` is {value.dtype}, and has to be a flag")
    with blaming("the task's observation"):
        seen = jax.eval_shape(lambda task, state: task.features(task.observe(state)), task, state)
    if not sum(leaf.size for leaf in jax.tree.leaves(seen)):
        raise TaskError("the task's observation is empty")
    if isinstance(captioner, Facts):
        captioner.names(task)
    elif captioner is not None:
        _check_captioner(task, captioner, state)


def _check_captioner(task: Task, captioner: Any, state: Any) -> None:
    missing = [n for n in ("span", "agenda", "caption", "situation") if not hasattr(captioner, n)]
    if missing:
        raise TaskError(
            f"the captioner, a {type(captioner).__name__}, has no `{missing[0]}`; "
            "use hybrid_envs.Facts or Checklist, or implement hybrid_envs.captions.Captioner"
        )
    if not (isinstance(captioner.span, numbers.Integral) and int(captioner.span) >= 1):
        raise TaskError(f"the captioner's span is {captioner.span!r}, not a whole number above 0")

    def facts(task: Task, state: Any) -> Any:
        check_caption(captioner.caption(task, state, jnp.int32(0)), "the captioner")
        return captioner.situation(task, state)

    with blaming("the captioner"):
        hash(captioner)
        situation = jax.eval_shape(facts, task, state)
        for case in captioner.agenda().situations:
            if not workable_plans(case):
                raise TaskError(f"no plan finishes the task from the situation {case.caption!r}")
    if situation.shape or not jnp.issubdtype(situation.dtype, jnp.integer):
        raise TaskError("the captioner's situation has to be one integer")


def _play(task: Task, captioner: Any, steps: int, key: Any) -> dict[str, Any]:
    """What each step of one random episode shows. It goes on past the end."""
    ids = jnp.arange(len(captioner.agenda().subgoals) if captioner else 0)

    def step(state: Any, key: Any) -> tuple[Any, dict[str, Any]]:
        action_key, step_key = jax.random.split(key)
        after, outcome = task.step(state, task.action_space.sample(action_key), step_key)
        seen = jax.tree.leaves([task.features(task.observe(s)) for s in (state, after)])
        shown = {
            "outcome": outcome,
            "finite": jnp.array([jnp.isfinite(leaf).all() for leaf in seen]).all(),
            "in_unit": jnp.array([((leaf >= 0) & (leaf <= 1)).all() for leaf in seen]).all(),
            "total": sum((leaf.ravel() @ jnp.cos(jnp.arange(leaf.size))) for leaf in seen),
        }
        if captioner:
            shown["caption"] = jax.vmap(lambda i: captioner.caption(task, state, i))(ids)
            shown["situation"] = captioner.situation(task, state)
        return after, shown

    return jax.lax.scan(step, task.reset(key), jax.random.split(key, steps))[1]


def check_values(task: Task, captioner: Captioner | None = None) -> str:
    """The checks that need episodes played at random. Returns what those showed."""
    limit = int(task.max_steps)
    steps, keys = min(limit, MOST_STEPS), jax.random.split(jax.random.PRNGKey(0), EPISODES)
    play = jax.jit(jax.vmap(lambda task, key: _play(task, captioner, steps, key), (None, 0)))
    with blaming("playing the task"):
        shown = jax.device_get(play(task, keys))
    outcome = shown["outcome"]
    ends = outcome.terminated | outcome.truncated
    live = np.cumsum(ends, axis=1) - ends == 0  # the steps up to each episode's end
    for what, finite in (("observation", shown["finite"]), ("reward", np.isfinite(outcome.reward))):
        if not finite[live].all():
            step = np.flatnonzero((live & ~finite).any(axis=0))[0] + 1
            other = ", or is outside its Discrete space," if what == "observation" else ""
            raise TaskError(f"the task's {what} is not finite{other} at step {step} of an episode")
    if task.observes_flags and not shown["in_unit"][live].all():
        raise TaskError("the observation space says 0 to 1, and the observations lie outside that")
    if steps == limit and not ends.any(axis=1).all():
        raise TaskError(
            f"an episode went on after max_steps = {limit}; the state has to count its steps, "
            "and the last one be truncated"
        )
    if steps > 1 and live[:, 1].any() and np.ptp(shown["total"][live]) == 0:
        raise TaskError("the task's observation never changes")
    if outcome.success is not None and (outcome.success & ~ends)[live].any():
        raise TaskError("the task reports success in a step that does not end the episode")
    if captioner:
        _check_captions(
            captioner, *jax.tree.map(lambda a: a[live], (shown["caption"], shown["situation"]))
        )
    wins = "no notion of success"
    if outcome.success is not None:
        wins = f"{outcome.success[live].sum()} won"
    return (
        f"No fault found in {EPISODES} random episodes: {live.sum() / EPISODES:.1f} steps and a "
        f"return of {outcome.reward[live].sum() / EPISODES:.3g} on average, {wins}."
    )


def _check_captions(captioner: Captioner, captions: Any, situations: np.ndarray) -> None:
    agenda = captioner.agenda()
    if strangers := set(situations.tolist()) - agenda.cases.keys():
        raise TaskError(f"the captioner's situation {min(strangers)} is not a case of its agenda")
    for index, subgoal in enumerate(agenda.subgoals):
        if subgoal not in agenda.needed:
            continue
        distances = captions.distance[:, index]
        if not np.isfinite(distances).all():
            raise TaskError(f"the distance of the subgoal {subgoal.name!r} is not always finite")
        pending = distances[~captions.done[:, index] & captions.ready[:, index]]
        if pending.size and np.ptp(pending) > 0 and pending.max() <= 0:
            raise TaskError(
                f"the distance of {subgoal.name!r} is never above 0; is its sign wrong?"
            )
