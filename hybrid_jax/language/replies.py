"""Reading a model's replies. Each reader gives None for a reply that is malformed.

A pattern here never has two ways to match the same run of characters (`*+` gives nothing back),
so reading takes time in proportion to the reply's length.
"""

import itertools
import json
import math
import re

from hybrid_jax.errors import one_line
from hybrid_jax.language.llm import Reply, Request
from hybrid_jax.language.reasoning import shows_reasoning, without_reasoning

MAX_STEP_CHARACTERS = 1000
LEAST_MASS = 0.1  # of "yes" and "no" together, for their odds to count when the reply is neither

# Markup and punctuation, up to where a number starts with its sign, point or comparison.
_MARKUP = r"(?:(?![-−–<>≤≥]=?\s*+\.?\d|\.\d)[\W_])*+"
_LABEL = rf"{_MARKUP}(?:(?:the )?(?:final )?(?:score|output|answer|progress)(?: is)?{_MARKUP})?"
_DECIMAL = r"\d++(?:[.,]\d++)?|\.\d++"
_NUMBER = re.compile(
    rf"{_LABEL}(?P<value>{_DECIMAL})"
    rf"(?:\s*+(?P<percent>%|percent\b)|\s*+(?:/|out of)\s*+(?P<whole>{_DECIMAL}))?(?P<rest>.*)",
    re.DOTALL,
)
# After a number, these show that it is part of a sum, a range or a distance.
_NOT_A_SCORE = re.compile(
    r"[^\S\n]*+(?:(?:[-–+*/,.e]|to|or)[-\s]*+\d|/|(?:out of|units?|steps?|cells?)\b)"
)

_YES = r"yes|done|true"
_NO = r"not (?:yet )?done|not (?:yet|quite|really)|no(?! idea| way to| doubt)|continue|false"
_VERDICT = re.compile(rf"{_LABEL}(?:(?P<no>{_NO})|{_YES})(?![^\W_]|['’]\w|\?)(?P<rest>.*)")
_YES_WORDS, _NO_WORDS = ("yes", "done", "true"), ("no", "not", "continue", "false")


def answer_of(reply: Reply) -> str:
    """The reply's text without reasoning. It is empty if the model never got to an answer."""
    return without_reasoning(reply.text).strip()


def _verdict(answer: str) -> bool | None:
    """The yes or no that opens an answer in lower case. "DONE or CONTINUE" is neither."""
    opening = _VERDICT.match(answer)
    if not opening:
        return None
    said_yes = not opening["no"]
    if re.match(rf"\W*+(?:(?:or|and)\W*+)?(?:{_NO if said_yes else _YES})\b", opening["rest"]):
        return None
    # As in "No two ways about it, yes", where "no" belongs to the next word.
    if opening["no"] == "no" and re.match(r" \w[^.]*\byes\b", opening["rest"]):
        return None
    return said_yes


def _first_word(text: str) -> str:
    """In lower case, without the markup around it or a tokenizer's sign for a space."""
    word = re.search(r"[^\W_Ġ]+", text)
    return word[0].lower() if word else ""


def _chance_of_yes(reply: Reply, verdict: bool | None) -> float | None:
    """P(yes) by the first token's probabilities, or None if they are not about the answer."""
    chances = [(_first_word(token), p) for token, p in reply.first_token.items() if 0 < p <= 1]
    word = _first_word(answer_of(reply))
    opens_with_verdict = word in (*_YES_WORDS, *_NO_WORDS)
    if not chances or opens_with_verdict != (verdict is not None):
        return None  # as in "Answer: yes", where the verdict comes later, and "Not sure"

    def mass(words: tuple[str, ...]) -> float:
        if opens_with_verdict:  # then "D" and "CONT" stand for the words that they begin
            return sum(p for t, p in chances if t and any(w.startswith(t) for w in words))
        return sum(p for t, p in chances if t in words)

    yes, no = mass(_YES_WORDS), mass(_NO_WORDS)
    likeliest = max(chances, key=lambda chance: chance[1])[0]
    is_the_answers = bool(likeliest) and word.startswith(likeliest)
    # A server that samples may have drawn the less likely of yes and no.
    is_the_other_verdict = (
        likeliest in (*_YES_WORDS, *_NO_WORDS)
        and opens_with_verdict
        and min(yes, no) > 0
        and not shows_reasoning(reply.text)
    )
    if (is_the_answers or is_the_other_verdict) and (opens_with_verdict or yes + no >= LEAST_MASS):
        return yes / (yes + no)
    return None


def read_yes(reply: Reply) -> float | None:
    """P(yes), from the first token's probabilities if they are of a verdict, else from the text."""
    verdict = _verdict(answer_of(reply).lower())
    chance = _chance_of_yes(reply, verdict)
    return float(verdict) if chance is None and verdict is not None else chance


def read_score(reply: Reply) -> float | None:
    """A number in [0, 1] that opens the reply, or else P(yes). Nothing is clamped."""
    number = _NUMBER.match(answer_of(reply).lower())
    if not number:
        return read_yes(reply)
    value, rest = float(number["value"].replace(",", ".")), number["rest"]
    whole = 100 if number["percent"] else float((number["whole"] or "1").replace(",", "."))
    bare_integer = number["value"].isdigit() and not (number["percent"] or number["whole"])
    if (
        not (value <= whole and 0 < whole < math.inf)
        or (bare_integer and re.search(r"\w", rest.partition("\n")[0]))  # "1 step left", "1. Go"
        or _NOT_A_SCORE.match(rest)
        or (reply.cut_off and rest in ("", ".", ",") and not number["percent"])
    ):
        return None
    return value / whole


# A list opens the reply, or follows on a line of its own or after a label such as "Plan:".
_JSON_START = re.compile(
    r"\A(?=\{|\[(?!\d++\] ))"
    r"""|^(?:[\w ]{0,40}+[:=])?[^\S\n]*+(?=(?:\[\s*+\{|[\[{])\s*+["'])""",
    re.MULTILINE,
)
_STRING = re.compile(r""""(?:[^"\\]|\\.)*+"?|'(?P<single>(?:[^'\\]|\\.)*+)'?""")
_PLAN_KEYS = ("plan", "steps", "subgoals")
_STEP_KEYS = ("action", "subgoal", "command", "description", "text", "step")
_INLINE_NUMBER = re.compile(r"(?<!\S)(?<!\d, )(?:step )?(\d{1,3})[.):]\s", re.I)  # not "(1, 2) "
_ARROW = re.compile(r"--?>|=>|→")
_REFUSAL = re.compile(
    r"(?:sorry|unfortunately|as an ai|i(?:['’]m| am) (?:sorry|afraid|unable|not able)"
    r"|i (?:apologi[sz]e|can['’]?t|cannot|won['’]t|(?:do not|don['’]t) (?:know|have)))\b",
    re.I,
)
_FENCE = re.compile(r"```(\w*+)")
_LIST_MARK = re.compile(
    r"(?:[-•]|\*(?!\*)|\**+(?:step |subgoal )?\d++(?:[.):]| [-–])\**+|\[\d++\])\s*+", re.I
)
_ORDER_LABEL = re.compile(
    r"\**+(?:first|second|third|fourth|fifth|then|next|after that|finally|last(?:ly)?|plan|steps?)"
    r"\**+:\**+\s*+",
    re.I,
)
# Small models repeat the prompt's own lines, and larger ones add remarks.
_REMARK = re.compile(
    r"#|\**+(?:\w++ )?(?:task|state|subgoals|objects|carrying|reason|note|explanation)\**+:"
    r"|(?:failed|new) subgoal:",
    re.I,
)
_PROSE = re.compile(r"(?:the|this|there|so|to|since|given)\b", re.I)  # no command opens so
_DELIBERATION = re.compile(r"\b(?:i|we|let me|let's|okay|alright|hmm+|wait,|maybe|the user)(?!\w)")


def _double_quoted(string: re.Match) -> str:
    single = string["single"]
    return string[0] if single is None else json.dumps(single.replace("\\'", "'"))


def _step_text(step: object) -> str | None:
    """A step that is a text, or an object such as {"step": 1, "action": "go to the goal"}."""
    if not isinstance(step, dict):
        return step if isinstance(step, str) else None
    texts = {key.lower(): value for key, value in step.items() if isinstance(value, str)}
    command = next((texts[key] for key in _STEP_KEYS if key in texts), None)
    return command and f"{command} {texts.get('object', texts.get('target', ''))}"


def _json_steps(text: str) -> list[str] | None:
    """The steps of the JSON or Python list that opens the text."""
    try:
        steps, _ = json.JSONDecoder().raw_decode(_STRING.sub(_double_quoted, text))
    except (ValueError, RecursionError):
        return None
    if isinstance(steps, dict):
        steps = next((steps[key] for key in _PLAN_KEYS if key in steps), None)
    texts = list(map(_step_text, steps)) if isinstance(steps, list) else [None]
    return None if None in texts else list(filter(None, texts))


def _split_line(line: str) -> list[str]:
    """The steps of a line such as "1. a 2. b" or "a -> b". Any other line stays whole."""
    starts: list[int] = []
    for number in _INLINE_NUMBER.finditer(line):
        if int(number[1]) == len(starts) + 1:
            starts.append(number.start())
    if len(starts) > 1:
        parts = [line[start:end] for start, end in itertools.pairwise([0, *starts, len(line)])]
    else:
        parts = [line]
    return [step.strip(" ,;") for part in parts for step in _ARROW.split(part) if step.strip()]


def _lines(text: str) -> list[str]:
    """The lines of a reply, and a line for each step if one line holds the whole list."""
    lines = [line.strip() for line in text.splitlines()]
    listing = [i for i, x in enumerate(lines) if _LIST_MARK.match(x) or len(_split_line(x)) > 1]
    if len(listing) == 1 and not _REMARK.match(line := lines[listing[0]]):
        lines[listing[0] : listing[0] + 1] = _split_line(line)
    return lines


def _listed_steps(text: str, cut_off: bool) -> list[str] | None:
    """A step for each line, without headings and remarks."""
    steps, lines = [], _lines(text)
    if _REFUSAL.match(text) and not any(map(_LIST_MARK.match, lines)):
        return None
    for line in lines[: -1 if cut_off else None]:
        mark = _LIST_MARK.match(line)
        if not mark and (
            line.rstrip("*").endswith(":") or _REMARK.match(line) or _REFUSAL.match(line)
        ):
            continue
        step = line[mark.end() :] if mark else line
        label = _ORDER_LABEL.match(step)
        steps.append(step[label.end() :] if label else step)
    # Reasoning that was cut off has no closing tag, and may have no opening one either.
    opens_in_prose = _PROSE.match(text) and steps and text.startswith(steps[0])
    if cut_off and (opens_in_prose or any(_DELIBERATION.search(step.lower()) for step in steps)):
        return None
    return steps


def read_plan(reply: Reply) -> list[str] | None:
    """Every step of a JSON or Python list, or of a text that lists steps."""
    text = answer_of(reply)
    if start := _JSON_START.search(text):
        is_draft = reply.cut_off and start.start() > 0  # a list in the middle of reasoning
        steps = None if is_draft else _json_steps(text[start.end() :])
    elif set(_FENCE.findall(text)) - {"", "text", "plaintext", "markdown"}:
        return None  # a program
    else:
        steps = _listed_steps(_FENCE.sub("", text), reply.cut_off)
    if not steps or max(map(len, steps)) > MAX_STEP_CHARACTERS:
        return None
    return [one_line(" ".join(step.split())) for step in steps if re.search(r"\w", step)] or None


def may_be_unfinished_reasoning(request: Request, reply: Reply) -> bool:
    """Whether a reply was cut off before it began to give the kind of answer that was asked for."""
    answer = answer_of(reply)
    if not reply.cut_off or answer.startswith(("[", "{")):
        return False
    if request.probabilities:
        return read_score(reply) is None and not answer[:1].isdigit()
    return bool(request.choices) or read_plan(reply) is None
