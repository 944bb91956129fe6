"""What users do with a task apart from training on it: make it for their own code, and check it."""

from typing import Any

from hybrid_envs import checks
from hybrid_envs.captions import Captioner
from hybrid_envs.errors import TaskError
from hybrid_envs.facts import Facts
from hybrid_envs.jax_settings import with_standard_settings
from hybrid_envs.loading import LAYOUTS, by_id, find
from hybrid_envs.sampling import checked_span


@with_standard_settings
def make(env_id: str, layouts: int = LAYOUTS) -> Any:
    """A MiniGrid task as a `navix.Environment`, for use in your own JAX code.

    Args:
        env_id: a registered `MiniGridEnv`, whose rules, reward and view are kept exactly. A
            `Navix-*` id gives navix's own environment, except that `drop` neither wins nor kills.
        layouts: the size of the pool of first states from which a MiniGrid task resets.

    Returns:
        The environment. A MiniGrid one also has `from_minigrid(env)`, which gives the timestep
        that matches a Farama environment.

    Example:
        env = hybrid_envs.make("MiniGrid-DoorKey-8x8-v0")
        timestep = env.step(env.reset(jax.random.key(0)), 2)
    """
    import navix

    from hybrid_envs.adapters import navix_env, navix_task

    if not (isinstance(layouts, int) and 1 <= layouts <= 100_000):
        raise TaskError(f"layouts has to be a whole number from 1 to 100,000, not {layouts!r}")
    if not isinstance(env_id, str):
        raise TaskError("make takes an id; give your environment one with gymnasium.register")
    if env_id in navix.registry():
        if layouts != LAYOUTS:
            raise TaskError(f"{env_id} has its own reset, and no pool of layouts")
        return navix_task.with_safe_drop(navix.make(env_id))
    source = by_id(env_id)
    if not source.is_grid:
        raise TaskError(f"{env_id} is no grid; make it with its own package")
    task: Any = source.load(layouts, 0, "planes")
    return navix_env.as_navix(source.name, task)


@with_standard_settings
def check_task(env: Any, captioner: Captioner | Facts | None = None) -> str:
    """Says what is wrong with a task or a captioner of your own, within seconds.

    It traces both, and then plays random episodes. A `MiniGridEnv` is also replayed against
    MiniGrid's rules.

    Args:
        env: anything that `hybrid_jax.train` takes as `env`.
        captioner: the captioner or the `Facts` that you would train with, if any.

    Returns:
        One sentence on what the episodes showed.

    Raises:
        TaskError: for the first fault found. Its message names the cause.

    Example:
        print(hybrid_envs.check_task(gymnax.make("CartPole-v1")))
    """
    source = find(env)
    task = source.load(LAYOUTS, 0, source.settings.get("observation", "planes"))
    checks.check_shapes(task, captioner)
    if isinstance(captioner, Facts):
        checked_span(task, captioner, captioner.names(task))
        captioner = None
    return checks.check_values(task, captioner)
