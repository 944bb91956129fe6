"""Recording the Python objects that a run was given, and noticing when it is given others."""

import functools
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any, Protocol

from hybrid_jax.errors import InputError


class Parts(Protocol):
    """The Python objects that a user has passed."""

    @property
    def given(self) -> dict[str, Any]:
        """The objects by name."""

    @property
    def needed_again(self) -> list[str]:
        """Names of the objects that must be passed again to reopen a run."""


def _fingerprint(value: Any) -> Any:
    from hybrid_jax.storage.fingerprints import fingerprint  # `report` does without its JAX

    return fingerprint(value)


def name_of(value: Any) -> str:
    """What a user would call the object: the name of the function, or of the object's class."""
    if isinstance(value, tuple) and value:  # a task with what sets it up
        return name_of(value[0])
    if isinstance(value, functools.partial):
        return name_of(value.func)
    value = getattr(value, "unwrapped", value)  # gymnasium's wrappers
    return str(getattr(value, "__name__", type(value).__name__)).strip("<>")


def describe(parts: Parts) -> dict[str, Any]:
    """The entries `parts`, `objects` and `object_checks` of `run.json`."""
    objects, checks = {}, {}
    for role, value in parts.given.items():
        hashes = _fingerprint(value)
        objects[role] = {"name": name_of(value), "fingerprint": hashes.whole}
        checks[role] = {"core": hashes.core, "versions": hashes.versions}
    return {"parts": parts.needed_again, "objects": objects, "object_checks": checks}


def check(
    parts: Parts, record: dict[str, Any], run: Path, all_needed: bool, free: Collection[str] = ()
) -> None:
    """Refuses objects that surely differ from the recorded ones, and warns of those that may.

    Args:
        parts: the objects that are passed now.
        record: the content of `run.json`.
        run: the run's folder, for messages.
        all_needed: the run has not stored its guide yet, so what made it is needed too.
        free: the objects that may be left out or be others.
    """
    given = {role: value for role, value in parts.given.items() if role not in free}
    recorded = record["objects"]
    needed = {*record["parts"], *(recorded if all_needed else ())} - set(free)
    if needed - set(given) or set(parts.needed_again) - needed - set(free):
        wanted = " and ".join(f"{ascii(role)[1:-1]}=" for role in sorted(needed))
        raise InputError(
            f"{run} was trained with {wanted or 'no Python objects'}; pass the same from Python"
        )
    for role, value in given.items():
        if role in recorded:
            _compare(role, value, recorded[role], record["object_checks"].get(role), run)
        elif record["first_format"] > 1:  # format 1 kept no record of a planner or a scorer
            raise InputError(f"{run} was trained without {role}=; leave it out")


def _compare(
    role: str, value: Any, recorded: dict[str, str], checks: dict[str, Any] | None, run: Path
) -> None:
    now = _fingerprint(value)
    if now.whole == recorded["fingerprint"]:
        return
    subject = f"the {role} that {run} was trained with ({recorded['name']!r})"
    upgraded = [
        name
        for name, version in now.versions.items()
        if checks and checks["versions"].get(name, version) != version
    ]
    if upgraded:
        reason = f"it cannot be compared under another version of {' and '.join(upgraded)}"
    elif checks and checks["core"] != now.core:
        raise InputError(
            f"this {role} ({name_of(value)!r}) has other code or settings than {subject}; pass "
            f"that one, or if the change is harmless, remove {role!r} from 'object_checks' in "
            "its run.json"
        )
    else:
        reason = "something that it holds has changed"
    warnings.warn(f"this may not be {subject}: {reason}", stacklevel=2)
