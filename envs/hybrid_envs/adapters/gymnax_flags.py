"""Finding observations that are flags cast to floats. As flags they take a quarter of the room."""

from collections.abc import Callable
from typing import Any

import jax

KEEP_VALUES = ("stop_gradient", "reshape", "transpose")


def gives_cast_flags(function: Callable, *arguments: Any) -> bool:
    """Whether the code of `function` shows that its one result is an array of booleans, cast."""
    program: Any = jax.make_jaxpr(function)(*arguments).jaxpr
    if len(program.outvars) != 1:
        return False
    (result,) = program.outvars
    for operation in reversed(program.eqns):
        if not any(made is result for made in operation.outvars):
            continue
        if operation.primitive.name not in KEEP_VALUES:
            is_cast = operation.primitive.name == "convert_element_type"
            return is_cast and operation.invars[0].aval.dtype == bool
        result = operation.invars[0]
    return False
