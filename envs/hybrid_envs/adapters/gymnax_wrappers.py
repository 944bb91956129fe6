"""Reaching the state that ends an episode, which a gymnax `step` replaces with a fresh one."""

from typing import Any


def _inner_name(env: Any) -> str | None:
    """The attribute in which a wrapper holds the environment that it wraps."""
    held = getattr(env, "__dict__", {}).items()
    return next((name for name, x in held if hasattr(x, "step") and hasattr(x, "reset")), None)


def innermost(env: Any) -> Any:
    name = _inner_name(env)
    return innermost(getattr(env, name)) if name else env


def without_resets(env: Any) -> Any:
    """A copy of `env` and its wrappers for one step, whose reset gives what that step reached."""
    twin = object.__new__(type(env))  # `copy.copy` would recurse in a wrapper's `__getattr__`
    vars(twin).update(vars(env))
    if name := _inner_name(env):
        vars(twin)[name] = without_resets(getattr(env, name))
        return twin
    reached: list[tuple] = []

    def step_env(*arguments: Any, **options: Any) -> tuple:
        reached.append(env.step_env(*arguments, **options))
        return reached[-1]

    def reset_env(*arguments: Any, **options: Any) -> tuple:
        return reached[-1][:2] if reached else env.reset_env(*arguments, **options)

    vars(twin).update(step_env=step_env, reset_env=reset_env)
    return twin
