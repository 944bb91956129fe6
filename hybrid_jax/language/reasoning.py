"""Telling a model's answer from the reasoning that comes before it."""

import re

_OPENING = re.compile(r"<(?:think|thinking|thought|reasoning)>|\[THINK\]|<\|channel\|>analysis")
_CLOSING = re.compile(
    r"</(?:think|thinking|thought|reasoning)>|\[/THINK\]|<\|channel\|>final<\|message\|>"
)


def shows_reasoning(text: str) -> bool:
    """Whether the text has a tag that opens or closes reasoning."""
    return bool(_OPENING.search(text) or _CLOSING.search(text))


def without_reasoning(text: str) -> str:
    """The text after any reasoning. Reasoning that never ends leaves nothing.

    The opening tag may be missing, since some chat templates put it in the prompt.
    """
    return _OPENING.split(_CLOSING.split(text)[-1], maxsplit=1)[0]
