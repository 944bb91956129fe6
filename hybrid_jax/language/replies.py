"""Reading a model's replies. Each reader gives None for a reply that is malformed."""

import json
import re

from hybrid_jax.language.llm import Reply

MAX_STEPS = 12
MAX_WORDS = 32
LEAST_MASS = 0.1  # of "yes" and "no" together, for their odds to count when the reply is neither

_LABEL = r"[\W_]*?(?:(?:final )?(?:score|output|answer|progress)(?: is)?[\s:=*]*)?"
_YES, _NO = r"yes|done|true", r"no|not (?:yet )?done|not yet|continue|false"
_DECIMAL = r"\d+(?:[.,]\d+)?|\.\d+"
_NUMBER = re.compile(
    rf"{_LABEL}[\[(*`\"']*(?P<sign>[-−–]\s*)?(?P<value>{_DECIMAL})"
    rf"(?:\s*(?P<percent>%)|\s*(?:/|out of)\s*(?P<whole>{_DECIMAL}))?(?P<rest>.*)",
    re.DOTALL,
)


def _answer(reply: Reply) -> str:
    """The text after any reasoning. Reasoning that never ends leaves nothing."""
    return reply.text.rpartition("</think>")[2].partition("<think>")[0].strip()


def _verdict(text: str) -> bool | None:
    first = re.match(rf"{_LABEL}(?:({_NO})|{_YES})\b(?!['’?])(.*)", text)
    if not first:
        return None
    said_no, rest = bool(first[1]), first[2]
    if re.match(rf"\W*(?:or\W*)?(?:{_YES if said_no else _NO})\b", rest):  # "DONE or CONTINUE"
        return None
    return not said_no


def _odds(reply: Reply, clipped: bool) -> tuple[float, float]:
    """The probability that the first token is a yes, and a no; or, if `clipped`, begins one."""

    def mass(*words: str) -> float:
        tokens = ((token.strip().lower(), p) for token, p in reply.first_token.items())
        return sum(
            p for t, p in tokens if t and any(w.startswith(t) if clipped else w == t for w in words)
        )

    return mass("yes", "done", "true"), mass("no", "not", "continue", "false")


def read_yes(reply: Reply) -> float | None:
    """P(yes), from the first token's probabilities if they are of a verdict, else from the text."""
    verdict = _verdict(_answer(reply).lower())
    leads = verdict is not None and re.match(rf"\s*(?:{_YES}|{_NO})", reply.text.lower())
    yes, no = _odds(reply, clipped=bool(leads))
    if yes + no > 0 if leads else verdict is None and yes + no >= LEAST_MASS:
        return yes / (yes + no)
    return None if verdict is None else float(verdict)


def read_score(reply: Reply) -> float | None:
    """A number in [0, 1] that opens the reply, or else P(yes). Nothing is clamped."""
    number = _NUMBER.match(_answer(reply).lower())
    if not number:
        return read_yes(reply)
    value, rest = float(number["value"].replace(",", ".")), number["rest"]
    whole = 100 if number["percent"] else float((number["whole"] or "1").replace(",", "."))
    bare_integer = number["value"].isdigit() and not (number["percent"] or number["whole"])
    if (
        number["sign"]
        or not 0 <= value <= whole != 0
        or (bare_integer and re.search(r"\w", rest.partition("\n")[0]))  # "1 step left", "1. Go"
        or re.match(r"\s*(?:[-–+*/,.e]|to|or)[-\s]*\d|\s*(?:units?|steps?|cells?)\b", rest)
        or (reply.cut_off and rest in ("", ".", ","))
    ):
        return None
    return value / whole


def read_plan(reply: Reply) -> list[str] | None:
    """The steps of a JSON list, or of a text with a step on each line."""
    text = re.sub(r"^```(?:json|text)?\n|\n```$", "", _answer(reply))
    if text.startswith(("[", "{")):
        try:
            steps = json.loads(text)
        except ValueError:
            return None
        steps = steps.get("plan") if isinstance(steps, dict) else steps
        if not (isinstance(steps, list) and all(isinstance(step, str) for step in steps)):
            return None
    elif "```" in text:
        return None
    else:
        lines = text.splitlines()[: -1 if reply.cut_off else None]
        steps = [
            re.sub(r"^\s*(?:[-*•]|(?:step )?\d+[.):])\s*", "", line, flags=re.I) for line in lines
        ]
        steps = [
            step for step in steps if not re.match(r"[\w ]{1,20}:|.*:\s*$", step)
        ]  # headings, echoes
    steps = [" ".join(step.split()[:MAX_WORDS]) for step in steps if step.strip()]
    return steps[:MAX_STEPS] or None
