"""Errors whose message is all that a user needs: one line with the cause and the fix."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A setting, file or folder cannot be used."""


class LLMError(RuntimeError):
    """A language model could not be reached, or gave nothing usable."""


class TrainingError(RuntimeError):
    """A run cannot go on."""


def unknown(what: str, name: object, choices: Iterable[str]) -> InputError:
    nearest = difflib.get_close_matches(str(name), list(choices), n=1, cutoff=0)[0]
    return InputError(f"unknown {what} {name!r}; did you mean {nearest!r}?")
