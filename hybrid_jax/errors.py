"""Errors whose message is all that a user needs: one line with the cause and the fix."""

import difflib
import reprlib
from collections.abc import Iterable


class InputError(ValueError):
    """A setting, file or folder cannot be used."""


class LLMError(RuntimeError):
    """A language model could not be reached, or gave nothing usable."""


class TrainingError(RuntimeError):
    """A run cannot go on."""


def one_line(text: object, most: int = 1000) -> str:
    """Makes outside text safe to show on one line of a terminal.

    Line breaks, escape codes and other characters that do not print are written as in Python.
    Text of more than `most` characters loses its middle, since a message ends with the fix.

    Example:
        >>> print(one_line("two\\nlines"))
        two\\nlines
    """

    def shortened(long: str) -> str:
        kept = (most - 3) // 2
        return long if len(long) <= most else f"{long[:kept]}...{long[-kept:]}"

    return shortened("".join(c if c.isprintable() else repr(c)[1:-1] for c in shortened(str(text))))


def unknown(what: str, name: object, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among `choices`. It suggests one, or else lists them."""
    shown = one_line(name if isinstance(name, str) else reprlib.repr(name), 80)
    choices = list(choices)
    nearest = difflib.get_close_matches(shown, choices, n=1, cutoff=0.7)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(choices)}"
    return InputError(f"unknown {what} '{shown}'; {one_line(hint, 700)}")
