"""The closed questions that a model is asked about a manual, and how their replies are read.

Every question follows the same worked example and then the manual, so a server reads those once.
The example is what makes a small model's P(yes) fall on the right side of 0.5.
"""

import re

from hybrid_envs.names import Names, plainly
from hybrid_jax.authoring.prompts import fill
from hybrid_jax.language.llm import Reply, Request
from hybrid_jax.language.replies import answer_of, read_plan

NONE = "none"  # the choice that stands for an empty list
LIST_TOKENS, NUMBER_TOKENS = 60, 8  # the least room for such an answer

# Yes or no, for each relation. `name` is a holding, a place or another milestone.
WHETHER = {
    "needs": 'To "{milestone}", do you need "{name}"?',
    "near": 'To "{milestone}", must you be at "{name}"?',
    "after": 'To "{milestone}", must you first "{name}"?',
    "gives": 'Does "{milestone}" give you "{name}"?',
    "builds": 'Does "{milestone}" build "{name}"?',
}
# A list of milestones. One such question saves a yes or no for every milestone.
WHICH = {
    "gives": 'Which action gives you "{name}"?',
    "builds": 'Which action builds "{name}"?',
}
HOW_MANY = 'To "{milestone}", how many "{name}" do you need?'

_OPENING = """Answer each question from the manual, with only a JSON list, yes, no or a number.

Manual:
Reeds grow by the pond, and you cut them with a bone knife. Two reeds and a shell become a basket \
at the loom, which you have to set up. The ferry takes a basket as its fare, and leaves only once \
the bell has rung.

Actions: board ferry, cut reed, ring bell, set up loom, weave basket
"""
_EXAMPLE = (
    (_OPENING + WHICH["gives"], "", "basket", '["weave basket"]'),
    (WHICH["builds"], "", "pond", f'["{NONE}"]'),
    (WHICH["builds"], "", "loom", '["set up loom"]'),
    (WHETHER["gives"], "cut reed", "reed", "Yes"),
    (WHETHER["builds"], "cut reed", "pond", "No"),
    (HOW_MANY, "weave basket", "reed", "2"),
    (WHETHER["needs"], "weave basket", "shell", "Yes"),
    (WHETHER["needs"], "cut reed", "bone", "No"),
    (WHETHER["needs"], "cut reed", "bone knife", "Yes"),
    (WHETHER["needs"], "board ferry", "reed", "No"),
    (WHETHER["near"], "weave basket", "pond", "No"),
    (WHETHER["near"], "weave basket", "loom", "Yes"),
    (WHETHER["after"], "cut reed", "ring bell", "No"),
    (WHETHER["after"], "board ferry", "ring bell", "Yes"),
)
EXAMPLE = tuple(
    message
    for question, milestone, name, answer in _EXAMPLE
    for message in (("user", fill(question, milestone=milestone, name=name)), ("assistant", answer))
)
WITH_MANUAL = "Now another task.\n\nManual:\n{manual}\n\n"
WITHOUT_MANUAL = "Now another task. It has no manual, so go by what you know of such tasks.\n\n"
# All of the above, as a guide records it.
WORDING = {
    "example": "\n".join(text for _, text in EXAMPLE),
    **WHETHER,
    **{f"which {relation}": question for relation, question in WHICH.items()},
    "amounts": HOW_MANY,
}

NUMBER_WORDS = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_AMOUNT = re.compile(
    rf"[^\w.-]*+(?:you need (?:at least )?)?[*\"]*+(\d{{1,9}}+(?:\.\d++)?|{'|'.join(NUMBER_WORDS)})"
    r"(?!\w|[-–,/]\d| (?:or|to) \d)"
)


def _conversation(names: Names, question: str, lists_actions: bool) -> tuple[tuple[str, str], ...]:
    text = fill(WITH_MANUAL, manual=names.manual) if names.manual else WITHOUT_MANUAL
    if lists_actions or not names.manual:  # without a manual, they are all that tells the task
        text += f"Actions: {', '.join(names.milestones)}\n"
    return (*EXAMPLE, ("user", text + question))


def whether(names: Names, relation: str, milestone: str, name: str, max_tokens: int) -> Request:
    """Asks whether one entry of a relation holds. Read the reply with `read_yes`."""
    question = fill(WHETHER[relation], milestone=milestone, name=name)
    return Request(_conversation(names, question, False), max_tokens, probabilities=True)


def which(names: Names, relation: str, name: str, max_tokens: int) -> Request:
    """Asks which milestones give a holding or build a place. Read it with `read_milestones`."""
    conversation = _conversation(names, fill(WHICH[relation], name=name), True)
    choices = tuple(dict.fromkeys((*names.milestones, NONE)))
    return Request(conversation, max(max_tokens, LIST_TOKENS), choices)


def how_many(names: Names, milestone: str, holding: str, max_tokens: int) -> Request:
    """Asks how much of a holding a milestone needs. Read the reply with `read_amount`."""
    question = fill(HOW_MANY, milestone=milestone, name=holding)
    return Request(_conversation(names, question, False), max(max_tokens, NUMBER_TOKENS))


def read_milestones(reply: Reply, milestones: tuple[str, ...]) -> list[str] | None:
    """The milestones that a reply lists, or None if it lists anything else."""

    def plain(name: str) -> str:
        return plainly(name).strip(".\"'`*")

    if re.fullmatch(r"(?:```\w*+)?\s*+\[\s*+\]\s*+(?:```)?", answer_of(reply)):
        return []
    by_plain_name = {plain(name): name for name in milestones}
    steps = read_plan(reply)
    if not steps or any(plain(step) not in (*by_plain_name, NONE) for step in steps):
        return None
    named = (step if step in milestones else by_plain_name.get(plain(step)) for step in steps)
    return list(dict.fromkeys(filter(None, named)))


def read_amount(reply: Reply) -> float | None:
    """The number that opens a reply, in digits or as a word, or None if there is none."""
    answer = answer_of(reply).lower()
    if not (found := _AMOUNT.match(answer)):
        return 0.0 if re.fullmatch(r"\W*+(?:none|zero)\W*+", answer) else None
    return NUMBER_WORDS.index(found[1]) + 1.0 if found[1] in NUMBER_WORDS else float(found[1])
