"""What all public functions that use JAX have in common."""

import functools
from collections.abc import Callable

from hybrid_envs.errors import TaskError
from hybrid_envs.jax_settings import with_standard_settings
from hybrid_jax.errors import InputError


def entry_point[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Runs `function` under JAX's standard settings, and reports a task's fault as bad input."""

    @functools.wraps(function)
    def call(*arguments: P.args, **options: P.kwargs) -> R:
        try:
            return with_standard_settings(function)(*arguments, **options)
        except TaskError as error:
            raise InputError(str(error)) from error

    return call
