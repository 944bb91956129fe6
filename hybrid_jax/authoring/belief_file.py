"""beliefs.yaml: what a guide believes, for a user to read and correct."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from hybrid_envs.names import Names
from hybrid_jax.authoring.beliefs import RELATIONS, Beliefs
from hybrid_jax.errors import InputError, one_line, unknown
from hybrid_jax.files import read_yaml

_HEADER = """\
# What this guide believes. Edit it, and training uses your version. Under each milestone:
#   needs:  what the agent must hold beforehand, and how many   {{holding: 2, another: 1}}
#   near:   where the agent must be                             [place, another]
#   after:  milestones that must have been reached before       [milestone, another]
#   gives:  what the agent gets more of                         [holding, another]
#   builds: what it puts into the world                         [place, another]
# Whatever is not listed is not believed.
# Holdings: {holdings}
# Places: {places}
"""
_NOTHING = ("", "~", "null", "none", "nothing")


def believed_by_milestone(beliefs: Beliefs) -> dict[str, dict[str, Any]]:
    """For each milestone, the names that are believed in each relation that has any.

    Returns:
        A list of names for each relation, except that `needs` has an amount for each name.
    """
    names = beliefs.names
    described: dict[str, dict[str, Any]] = {milestone: {} for milestone in names.milestones}
    for relation, kind in RELATIONS.items():
        for i, j in np.argwhere(getattr(beliefs, relation) > 0.5):
            row, name = described[names.milestones[i]], getattr(names, kind)[j]
            if relation == "needs":
                amount = float(beliefs.amounts[i, j])
                row.setdefault(relation, {})[name] = int(amount) if amount.is_integer() else amount
            else:
                row.setdefault(relation, []).append(name)
    return described


def beliefs_as_yaml(beliefs: Beliefs) -> str:
    """The text of a beliefs.yaml."""
    names = beliefs.names
    header = _HEADER.format(
        holdings=", ".join(names.holdings) or "none", places=", ".join(names.places) or "none"
    )
    # A milestone with no beliefs is left open, so that a line can be added under it.
    body = yaml.dump(
        {milestone: row or None for milestone, row in believed_by_milestone(beliefs).items()},
        Dumper=_Dumper,
        default_flow_style=None if any(believed_by_milestone(beliefs).values()) else False,
        sort_keys=False,
        allow_unicode=True,
        width=100,
    )
    return f"{header}\n{body}"


class _Dumper(yaml.SafeDumper):
    """Writes None as nothing at all."""


_Dumper.add_representer(
    type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "")
)


def read_beliefs(path: str | Path, names: Names) -> Beliefs:
    """The beliefs in a beliefs.yaml.

    Args:
        path: the file.
        names: the names that it may use.

    Returns:
        Beliefs that are 1 for all that the file lists, and 0 for all else.

    Example:
        truth = read_beliefs("benchmarks/manuals/craftax-true.yaml", names)
    """
    content, beliefs = read_yaml(path), Beliefs.blank(names)
    for relation in RELATIONS:
        getattr(beliefs, relation)[:] = 0
    for milestone, row in content.items():
        place = one_line(path)
        try:
            i = _index("milestones", milestone, names)
            place += f": under {milestone!r}"
            _read_row(beliefs, i, row)
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
    return beliefs


def _index(kind: str, name: str, names: Names) -> int:
    choices = getattr(names, kind)
    if kind == "milestones" and name in RELATIONS and name not in choices:
        raise InputError(f"'{name}' belongs to a milestone; indent it under one")
    if not choices:
        raise InputError(f"'{one_line(name, 80)}' cannot be used, as the task has no {kind}")
    if name not in choices:
        raise unknown(kind.removesuffix("s"), name, choices)
    return choices.index(name)


def _read_row(beliefs: Beliefs, i: int, row: Any) -> None:
    if row == [] or (isinstance(row, str) and row.lower() in _NOTHING):
        return
    if not isinstance(row, dict):
        raise InputError("expected indented lines such as 'near: [a place]'")
    for relation, value in row.items():
        if relation not in RELATIONS:
            raise unknown("relation", relation, RELATIONS)
        kind, table = RELATIONS[relation], getattr(beliefs, relation)
        for name, amount in _entries(relation, value, getattr(beliefs.names, kind)):
            j = _index(kind, name, beliefs.names)
            if table[i, j]:
                raise InputError(f"{relation} lists {name!r} twice; keep one")
            if relation == "after" and i == j:
                raise InputError("a milestone cannot come after itself")
            if amount and relation != "needs":
                raise InputError(f"only needs have amounts; write '{relation}: [{name}]'")
            table[i, j] = 1
            if amount:
                beliefs.amounts[i, j] = _amount(name, amount)


def _entries(relation: str, value: Any, choices: tuple[str, ...]) -> list[tuple[str, str]]:
    """Names with their amounts, which may be empty, from a mapping, a list or a line of text."""
    if isinstance(value, str):
        if value not in choices and value.lower() in _NOTHING:
            return []
        value = [value] if value in choices else [part.strip() for part in value.split(",")]
    entries: list[tuple[str, str]] = []
    for item in value if isinstance(value, list) else [value]:
        entries += item.items() if isinstance(item, dict) else [(item, "")]
    if not all(isinstance(part, str) for entry in entries for part in entry):
        raise InputError(f"{relation} must be a list of names, with no list inside it")
    return entries


def _amount(name: str, text: str) -> float:
    is_number = re.fullmatch(r"(?:[0-9]++(?:\.[0-9]++)?|\.[0-9]++)(?:e[-+]?[0-9]++)?", text)
    if not (is_number and 0 < float(text) < math.inf):
        raise InputError(
            f"the amount of {name!r} must be a number above 0, such as 2, not "
            f"'{one_line(text, 40)}'; leave out what is not needed"
        )
    return float(text)
