"""Running under JAX's standard settings, whatever global ones a caller has chosen."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax

# Each of these would change the types or the random numbers of our programs, or reject them.
_STANDARD: dict[Any, Any] = {
    jax.enable_x64: False,
    jax.default_prng_impl: "threefry2x32",
    jax.threefry_partitionable: True,
    jax.legacy_prng_key: "allow",
    jax.numpy_rank_promotion: "allow",
    jax.numpy_dtype_promotion: "standard",
}


@contextlib.contextmanager
def _settings(values: dict[Any, Any]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for setting, value in values.items():
            if setting.value != value:
                stack.enter_context(setting(value))
        yield


def with_standard_settings[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Decorates a function that users call. The settings are theirs again once it returns."""

    @functools.wraps(function)
    def call(*arguments: P.args, **options: P.kwargs) -> R:
        with _settings(_STANDARD), jax.transfer_guard("allow"):
            return function(*arguments, **options)

    return call


def with_present_settings[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """`function`, to run later under the settings that hold now. For a user's callback."""
    present = {setting: setting.value for setting in _STANDARD}

    def call(*arguments: P.args, **options: P.kwargs) -> R:
        with _settings(present):
            return function(*arguments, **options)

    return call


def typed_key(key: jax.Array) -> jax.Array:
    """A caller's key, marked with its kind of generator before the standard settings apply."""
    is_typed = jax.dtypes.issubdtype(key.dtype, jax.dtypes.prng_key)
    return key if is_typed else jax.random.wrap_key_data(key)
