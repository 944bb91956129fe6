"""The five prompts. What varies comes last in each, so a server can reuse the rest."""

import dataclasses
import re
from collections.abc import Collection
from pathlib import Path

from hybrid_jax.errors import InputError, one_line, unknown
from hybrid_jax.files import read_yaml

_RULES = (
    "You plan for an agent in a grid world. The agent has one hand: it must put a thing down "
    "before it picks up another. A locked door opens only while the agent holds its key. "
)
_CHOOSE = (
    _RULES
    + """Put the allowed subgoals in an order that finishes the task, and reply with a JSON list.

Task: ring the bell
State: The gate is locked. The card is on the floor.
Allowed subgoals: pick up the card, ring the bell, unlock the gate
Plan: ["pick up the card", "unlock the gate", "ring the bell"]

Task: pick up the book
State: The safe is locked. A chair blocks the locked safe. The code is hidden in the drawer.
Allowed subgoals: open the drawer, pick up the book, pick up the chair, pick up the code, \
put down the chair, put down the code, unlock the safe
Plan: ["pick up the chair", "put down the chair", "open the drawer", "pick up the code", \
"unlock the safe", "put down the code", "pick up the book"]

"""
)
_NEXT = (
    _RULES
    + """Choose the allowed subgoal that the agent must do first, and reply with a JSON list of one.

Task: pick up the book
State: The safe is locked. The agent is already holding the code.
Allowed subgoals: pick up the book, put down the code, unlock the safe
First: ["unlock the safe"]

Task: pick up the book
State: The safe is locked. A chair blocks the locked safe. The code is hidden in the drawer.
Allowed subgoals: open the drawer, pick up the book, pick up the chair, pick up the code, \
put down the chair, put down the code, unlock the safe
First: ["pick up the chair"]

Task: ring the bell
State: The gate is locked. The agent is already holding the chair. The card is on the floor.
Allowed subgoals: pick up the card, put down the chair, ring the bell, unlock the gate
First: ["put down the chair"]

Task: ring the bell
State: The gate is locked. The card is on the floor.
Allowed subgoals: pick up the card, ring the bell, unlock the gate
First: ["pick up the card"]

"""
)
_WRITE = (
    _RULES + "Write the steps that finish the task: twelve at most, one short command a line.\n\n"
)
_STUCK = 'The agent ran out of time on "{subgoal}", so plan again from here.\n'
_SITUATION = "Task: {task}\nState: {state}\n"
_OPTIONS = "Allowed subgoals: {options}\n"
_QUESTION = (
    "An agent works in a grid world. Answer yes or no.\nSubgoal: {subgoal}\nState: {state}\n"
)

CORRECTION = "That plan fails: {reason}. Give a corrected plan."
STEP_CORRECTION = "That fails: {reason}. Choose another subgoal to do first."
FIELDS = {
    "plan": ("task", "state", "options"),
    "replan": ("task", "state", "options", "subgoal"),
    "step": ("task", "state", "options"),
    "score": ("subgoal", "state"),
    "done": ("subgoal", "state"),
}
MAX_PROMPT_CHARACTERS = 200_000
_HINT = "; add it, or quote the prompt if a # has cut it short"
_FIELD = re.compile(r"\{(\w+)\}")


@dataclasses.dataclass(frozen=True)
class Prompts:
    """The templates. `FIELDS` lists what each may hold in braces."""

    plan: str = _CHOOSE + _SITUATION + _OPTIONS + "Plan:"
    replan: str = _CHOOSE + _STUCK + _SITUATION + _OPTIONS + "Plan:"
    score: str = _QUESTION + "Is the agent close to completing the subgoal?"
    done: str = _QUESTION + "Has the agent already completed the subgoal?"
    step: str = _NEXT + _SITUATION + _OPTIONS + "First:"

    def __post_init__(self) -> None:
        for kind, fields in FIELDS.items():
            template = getattr(self, kind)
            if not isinstance(template, str) or "{state}" not in template:
                raise InputError(f"the {kind} prompt must be text that holds {{state}}{_HINT}")
            if len(template) > MAX_PROMPT_CHARACTERS:
                raise InputError(
                    f"the {kind} prompt has {len(template):,} characters; "
                    f"shorten it to {MAX_PROMPT_CHARACTERS:,}"
                )
            if re.search(r"[\ud800-\udfff]", template):
                raise InputError(
                    f"the {kind} prompt has an escape for half of a character; type it as it is"
                )
            for field in set(_FIELD.findall(template)) - set(fields):
                raise unknown(f"field in the {kind} prompt", field, fields)
            if kind in ("score", "done") and "{subgoal}" not in template:
                raise InputError(f"the {kind} prompt must hold {{subgoal}}{_HINT}")


FREE_TEXT = Prompts(
    plan=_WRITE + _SITUATION + "Steps:", replan=_WRITE + _STUCK + _SITUATION + "Steps:"
)

FOR_FACTS = Prompts(
    score="An agent works on a task. Is the agent close to completing the subgoal? "
    "Answer with one word, yes or no.\nSubgoal: {subgoal}\nState: {state}"
)


def load_prompts(
    path: str | Path | None, free_text: bool, used: Collection[str] = FIELDS
) -> Prompts:
    """The defaults, with those that a YAML file replaces. It must replace one that is `used`."""
    replaced = read_yaml(path) if path else {}
    try:
        for kind in replaced.keys() - FIELDS.keys():
            raise unknown("prompt", kind, FIELDS)
        if path and not replaced.keys() & set(used):
            raise InputError(f"it has no {' or '.join(used)} prompt, and no other is used here")
        return dataclasses.replace(FREE_TEXT if free_text else Prompts(), **replaced)
    except InputError as error:
        raise InputError(f"{one_line(path)}: {error}") from None


def load_prompts_for_facts(path: str | Path | None) -> Prompts:
    """The `score` prompt for `Facts`, unless a YAML file replaces it."""
    replaced = read_yaml(path) if path else {}
    try:
        for kind in sorted(replaced.keys() - {"score"}):
            if kind in FIELDS:
                raise InputError(f"Facts use only the score prompt; remove the {kind} prompt")
            raise unknown("prompt", kind, ("score",))
        if path and not replaced:
            raise InputError("it has no score prompt, and no other is used here")
        return dataclasses.replace(FOR_FACTS, **replaced)
    except InputError as error:
        raise InputError(f"{one_line(path)}: {error}") from None


def fill(template: str, **fields: str) -> str:
    """The template with its fields filled in. Any other braces stay as they are."""
    return _FIELD.sub(lambda match: fields.get(match[1], match[0]), template)
