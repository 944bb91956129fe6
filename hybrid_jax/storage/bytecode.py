"""What a function's compiled code does. Unlike its source, that exists in a notebook too."""

import bisect
import dis
import functools
import inspect
import types
from typing import Any, NamedTuple

# Instructions that depend on how the source is laid out, or on where names were imported.
LAYOUT = {"NOP", "RESUME", "PUSH_NULL", "EXTENDED_ARG", "COPY_FREE_VARS", "MAKE_CELL"}
CLASS_NOTES = {"__doc__", "__qualname__", "__firstlineno__"}
CONSTRUCTORS = ("__init__", "__post_init__")
LOADS = {"LOAD_ATTR", "LOAD_DEREF", "LOAD_GLOBAL"}
STORES = {"STORE_ATTR", "STORE_DEREF", "STORE_GLOBAL"}
EDITING_METHODS = {"add", "append", "clear", "extend", "insert", "pop", "setdefault", "update"}


class Writes(NamedTuple):
    """Names of the attributes and outer variables that some code changes."""

    assigned: frozenset[str] = frozenset()  # as in `self.calls += 1`
    edited: frozenset[str] = frozenset()  # as in `cache[key] = value` or `seen.append(key)`

    def joined(self, other: "Writes") -> "Writes":
        return Writes(self.assigned | other.assigned, self.edited | other.edited)


def _with_inner(code: types.CodeType) -> list[types.CodeType]:
    """`code`, and that of the functions and classes that it defines."""
    inner = [constant for constant in code.co_consts if isinstance(constant, types.CodeType)]
    return [code, *(deeper for each in inner for deeper in _with_inner(each))]


def operations(code: types.CodeType) -> tuple[tuple[str, Any], ...]:
    """Each instruction with its argument, without line numbers, docstrings or local names."""
    kept = [step for step in dis.get_instructions(code) if step.opname not in LAYOUT]
    offsets = [step.offset for step in kept]
    result: list[tuple[str, Any]] = []
    for step in kept:
        if step.opcode in dis.hasjrel:
            result.append((step.opname, bisect.bisect_left(offsets, step.argval)))
        elif step.opcode in dis.haslocal:
            result.append((step.opname, step.arg))
        elif step.opname == "STORE_NAME" and step.argval in CLASS_NOTES:
            result.pop()
        elif step.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):  # a definition may move into a function
            result.append(("LOAD", step.argval))
        else:
            result.append((step.opname, step.argval))
    return tuple(result)


def names_in(code: types.CodeType, *opnames: str) -> set[str]:
    """The names on which `code`, or code inside it, runs one of these instructions."""
    return {
        step.argval
        for each in _with_inner(code)
        for step in dis.get_instructions(each)
        if step.opname in opnames
    }


@functools.lru_cache(maxsize=4096)
def writes_of(code: types.CodeType) -> Writes:
    assigned, edited = set(), set()
    for each in _with_inner(code):
        # The parts of `self.cache[key]` all begin at one place in the source.
        last_loaded: dict[Any, str] = {}
        for step in dis.get_instructions(each):
            place = step.positions and (step.positions.lineno, step.positions.col_offset)
            edits = step.opname == "LOAD_ATTR" and step.argval in EDITING_METHODS
            if (edits or step.opname == "STORE_SUBSCR") and place in last_loaded:
                edited.add(last_loaded[place])
            elif step.opname in STORES:
                assigned.add(step.argval)
            elif step.opname in LOADS:
                last_loaded[place] = step.argval
    return Writes(frozenset(assigned), frozenset(edited))


def writes_of_class(kind: type) -> tuple[Writes, Writes]:
    """What a class's methods write while they construct an object, and what they write later."""
    methods: list[tuple[str, Any]] = []
    for base in kind.__mro__:
        for name, member in vars(base).items():
            function = member.fget if isinstance(member, property) else member
            if isinstance(function, types.FunctionType) and name != "__setstate__":
                methods.append((name, getattr(inspect.unwrap(function), "__code__", None)))
    methods = [(name, code) for name, code in methods if code]
    used_at_first = {n for name, code in methods if name in CONSTRUCTORS for n in code.co_names}
    used_later = {n for name, code in methods if name not in CONSTRUCTORS for n in code.co_names}
    private_helpers = {name for name in used_at_first - used_later if name.startswith("_")}
    at_first, later = Writes(), Writes()
    for name, code in methods:
        if name in CONSTRUCTORS or name in private_helpers:
            at_first = at_first.joined(writes_of(code))
        else:
            later = later.joined(writes_of(code))
    return at_first, later
