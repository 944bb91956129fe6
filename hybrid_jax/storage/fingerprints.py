"""Hashes of a Python object that are the same wherever and whenever it is built again.

The user's own code counts by what it does, and an installed library's by its name. Values that
the code itself changes as it runs, such as caches and counters, do not count.
"""

import collections
import contextlib
import dataclasses
import enum
import functools
import hashlib
import importlib.metadata
import logging
import numbers
import platform
import sys
import types
from collections.abc import Iterable, Mapping
from pathlib import PurePath
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import numpy as np

from hybrid_jax.storage.bytecode import Writes, names_in, operations, writes_of, writes_of_class

DEEPEST = 40  # references that are followed from the object
OUR_PACKAGES = ("hybrid_jax", "hybrid_envs")
TASK_PACKAGES = ("hybrid_envs", "navix", "gymnax", "gymnasium", "minigrid")
SPECIAL_METHODS = ("__call__", "__post_init__", "__getattr__", "__getitem__")
# Bookkeeping of flax, abc and gymnasium, which says nothing of what an object does.
IGNORED = {"parent", "_parent_ref", "_state", "_abc_impl", "spec", "_saved_kwargs", "render_mode"}
SCALARS = (types.NoneType, types.EllipsisType, numbers.Number, str, bytes, range, slice, np.dtype)
CONTAINERS = (list, dict, set, collections.deque, np.ndarray)


class Fingerprint(NamedTuple):
    whole: str  # of the object's code and all that it holds
    core: str  # of only the part that cannot change while the object is in use
    versions: dict[str, str]  # of Python and the libraries met; under others, hashes may differ


def fingerprint(value: Any) -> Fingerprint:
    """Hashes a function, a flax module, an environment or any other object."""
    walk = _Walk()
    hashes = walk.visit(value)
    versions = {"python": platform.python_version()}
    for package in sorted(walk.libraries - sys.stdlib_module_names - {""}):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            name = "hybrid-jax" if package in OUR_PACKAGES else package
            versions[name] = importlib.metadata.version(name)
    return Fingerprint(*hashes, versions)


class _Hashes(NamedTuple):
    whole: str
    core: str  # empty if no part of the value is sure to stay as it is


def _sha(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:32]


def _join(label: str, parts: Iterable[_Hashes] = ()) -> _Hashes:
    parts = list(parts)
    whole, core = "".join(part.whole for part in parts), "".join(part.core for part in parts)
    return _Hashes(_sha(f"{label}:{whole}"), _sha(f"{label}:{core}"))


def _unsure(hashes: _Hashes) -> _Hashes:
    return hashes._replace(core="")


def _package(module: str | None) -> str:
    return (module or "").partition(".")[0]


def _is_library(module: str | None) -> bool:
    package = _package(module)
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    installed = "site-packages" in file or "dist-packages" in file
    known = package in sys.stdlib_module_names or package in OUR_PACKAGES
    return known or (installed and package != "__main__")


def _is_state(name: str, value: Any, writes: Writes) -> bool:
    """Whether the value under this name is one that the code changes as it runs."""
    return name in writes.assigned or (name in writes.edited and isinstance(value, CONTAINERS))


def _from_own_modules(outer: dict[str, Any], attributes: set[str]) -> dict[str, Any]:
    """What a function reaches as `module.name`, where the module is the user's own."""
    found: dict[str, Any] = {}
    pending, done = sorted(outer.items()), set()
    for path, module in pending:
        is_own = isinstance(module, types.ModuleType) and not _is_library(module.__name__)
        if is_own and module not in done:
            done.add(module)
            names = sorted(attributes & vars(module).keys())
            members = {f"{path}.{name}": vars(module)[name] for name in names}
            found |= members
            pending += members.items()
    return found


def _attribute_names(value: Any) -> list[str]:
    if dataclasses.is_dataclass(value):
        return sorted({field.name for field in dataclasses.fields(value)} - IGNORED)
    names = set(getattr(value, "__dict__", ()))
    for base in type(value).__mro__:
        for name, member in vars(base).items():
            if isinstance(member, types.MemberDescriptorType) and not name.startswith("__"):
                names.add(name)  # a slot
            elif isinstance(member, functools.cached_property):
                names.discard(name)
    return sorted(names - IGNORED)


class _Walk:
    """Visits all that an object refers to, each thing once."""

    def __init__(self) -> None:
        self.seen: dict[int, tuple[Any, _Hashes]] = {}  # holds each value, so no id is reused
        self.libraries: set[str] = set()
        self.assigned: set[str] = set()  # names that any of the code so far assigns to
        self.depth = 0

    def visit(self, value: Any) -> _Hashes:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, SCALARS):
            return _join(repr(value))
        if id(value) in self.seen:
            return self.seen[id(value)][1]
        if self.depth > DEEPEST:
            return _join("too deep")
        self.seen[id(value)] = value, _join("cycle")
        self.depth += 1
        self.seen[id(value)] = value, self._contents(value)
        self.depth -= 1
        return self.seen[id(value)][1]

    def _contents(self, value: Any) -> _Hashes:
        match value:
            case enum.Enum():
                return _join(value.name)
            case PurePath():  # the folder may move
                return _unsure(_join(value.name))
            case jax.core.Tracer() | logging.Logger():  # of an earlier trace; named for its file
                return _join("ignored")
            case np.ndarray() | jax.Array():
                return self._array(value)
            case tuple():
                return _join("tuple", map(self.visit, value))
            case frozenset():
                return _join("set", sorted(map(self.visit, value)))
            case set():
                return _unsure(self.visit(frozenset(value)))
            case list() | collections.deque():
                return _join("list", [self._replaceable(item) for item in value])
            case Mapping() if _package(type(value).__module__) != "os":  # not os.environ
                return _join("mapping", [self._replaceable(v, k) for k, v in value.items()])
            case types.CodeType():
                return _join("code", [self.visit(operations(value))])
            case types.ModuleType():
                return self._by_name(value.__name__ if _is_library(value.__name__) else "", "")
            case type():
                return self._class(value)
            case functools.partial():
                return self.visit((value.func, value.args, tuple(sorted(value.keywords.items()))))
            case types.MethodType():
                return self.visit((value.__func__, value.__self__))
            case property():
                return self.visit(value.fget)
            case functools.cached_property():
                return self.visit(value.func)
            case types.FunctionType():
                return self._function(value)
        if callable(value) and hasattr(value, "__wrapped__"):  # jit, staticmethod, lru_cache
            return self.visit(value.__wrapped__)
        return self._instance(value)

    def _replaceable(self, value: Any, key: Any = None) -> _Hashes:
        """A value that other code could replace. Functions seldom are, so they stay in the core."""
        hashes = self.visit((key, value))
        return hashes if callable(value) or isinstance(value, property) else _unsure(hashes)

    def _by_name(self, module: str | None, name: str) -> _Hashes:
        self.libraries.add(_package(module))
        return _join(f"{_package(module)}.{name}")

    def _array(self, array: Any) -> _Hashes:
        if jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key):
            array = jax.random.key_data(array)
        array = np.asarray(array)
        if array.ndim == 0 or array.dtype.hasobject:
            return self.visit(array.tolist())
        contents = _join(hashlib.sha256(array.tobytes()).hexdigest())
        # Rounding and the width of types depend on the device and on JAX's settings.
        return _join(f"array {array.shape}", [_unsure(contents)])

    def _function(self, function: types.FunctionType) -> _Hashes:
        code, module = function.__code__, function.__globals__.get("__name__")
        if _is_library(module) and "__wrapped__" in vars(function):  # a library's decorator
            return self.visit(vars(function)["__wrapped__"])
        writes = writes_of(code)
        if code.co_varnames[:1] != ("self",):  # `_class` knows which methods only construct
            self.assigned |= writes.assigned
        outer = {}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # the variable has no value yet
                outer[name] = cell.cell_contents
        if _is_library(module):
            parts = [self._by_name(module, code.co_qualname)]
            parts += [self.visit(code)] if code.co_name == "<lambda>" else []
        else:
            parts = [self.visit(code)]
            used = names_in(code, "LOAD_GLOBAL") & function.__globals__.keys()
            outer |= {name: function.__globals__[name] for name in used}
            outer |= _from_own_modules(outer, names_in(code, "LOAD_ATTR"))
        defaults = function.__defaults__ or (), function.__kwdefaults__ or {}
        if not _is_library(module) or "<locals>" in code.co_qualname:
            parts.append(self.visit((defaults[0], tuple(sorted(defaults[1].items())))))
        parts += [
            self.visit((path, value))
            for path, value in sorted(outer.items())
            if not (name := path.rpartition(".")[2]).startswith("__")
            and not _is_state(name, value, writes)
        ]
        return _join("function", parts)

    def _class(self, kind: type) -> _Hashes:
        if _is_library(kind.__module__):
            return self._by_name(kind.__module__, kind.__name__)
        at_first, later = writes_of_class(kind)
        self.assigned |= later.assigned
        fields = getattr(kind, "__dataclass_fields__", {})  # their values are in each instance
        special = SPECIAL_METHODS if fields else (*SPECIAL_METHODS, "__init__")
        members = [
            self.visit((name, member))
            for name, member in sorted(vars(kind).items())
            if (name in special or not name.startswith("__"))
            and name not in IGNORED
            and name not in fields
            and (callable(member) or not _is_state(name, member, later.joined(at_first)))
        ]
        return _join("class", [_unsure(_join(kind.__name__)), self.visit(kind.__bases__), *members])

    def _instance(self, value: Any) -> _Hashes:
        kind: type = type(value)
        parts = [self.visit(kind)]
        if callable(value) and _is_library(kind.__module__) and hasattr(value, "__name__"):
            return _join(str(value.__name__), parts)  # a built-in function or a ufunc
        at_first, later = writes_of_class(kind)
        is_dataclass = dataclasses.is_dataclass(kind)
        frozen = isinstance(value, nn.Module) or is_dataclass and value.__dataclass_params__.frozen
        if frozen:
            later = later._replace(assigned=frozenset())
        # Of a library's other objects, such as clients and loggers, only plain settings count.
        package = _package(kind.__module__)
        all_counts = is_dataclass or not _is_library(package) or package in TASK_PACKAGES
        for name in _attribute_names(value):
            held = getattr(value, name, None)
            if _is_state(name, held, later):
                continue
            is_fixed = (is_dataclass or name in at_first.assigned) and name not in self.assigned
            is_plain = isinstance(held, (*SCALARS, types.FunctionType, property))
            if frozen or (all_counts and is_fixed):
                parts.append(self.visit((name, held)))
            elif all_counts or (is_plain and not name.startswith("_")):
                parts.append(self._replaceable(held, name))
        return _join("object", parts)
