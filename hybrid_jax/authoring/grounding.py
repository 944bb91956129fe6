"""From a free-text step to a subgoal, by the subgoal's name or one of its wordings.

Embeddings cannot do this: MiniLM puts "drop the key" at 0.93 to "pick up the key".
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from hybrid_envs.planning import ImpossibleError, Situation
from hybrid_envs.subgoals import Subgoal

_CONDITION_OR_NEGATION = re.compile(r"\b(?:if|unless|not|never|don't)\b")
_CONNECTIVES = re.compile(r"^(?:(?:and|then|first|next|now|finally|lastly|after that) )+")
_SPLIT_VERB = re.compile(r"^(put|set|pick) (.+?) (down|up|back)\b")
_CLAUSE_BREAK = re.compile(r"[,;>→]|\. |\b(?:and|then)\b", re.IGNORECASE)


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+(?:'\w+)?", text.lower().replace("’", "'")))


def meanings(step: str, subgoals: Iterable[Subgoal]) -> list[str]:
    """The names of the subgoals that a step may command, with the likeliest first.

    A step may open with a label, as in "Key: grab the key". A condition or a negation commands
    nothing.
    """
    subgoals = list(dict.fromkeys(subgoals))
    if any(subgoal.name == step for subgoal in subgoals):
        return [step]
    for text in map(_words, (step, step.partition(":")[2])):
        command = _CONNECTIVES.sub("", text)
        if named := [s.name for s in subgoals if text and _words(s.name) in (text, command)]:
            return named
        if _CONDITION_OR_NEGATION.search(text):
            return []
        command = _SPLIT_VERB.sub(r"\1 \3 \2", command)
        fits = sorted(
            (wording.vagueness, subgoal.name)
            for subgoal in subgoals
            for wording in subgoal.wordings
            if re.match(rf"(?:{wording.pattern})\b", command)
        )
        if fits:
            return list(dict.fromkeys(name for _, name in fits))
    return []


def ground(step: str, subgoals: Iterable[Subgoal]) -> str | None:
    """The name of the subgoal that a step most likely commands, or None."""
    return next(iter(meanings(step, subgoals)), None)


def _commands(plan: Sequence[str], subgoals: list[Subgoal]) -> Iterator[tuple[int, str, list[str]]]:
    """(step number, text, meanings) of each command. One step may hold several."""
    names = {_words(subgoal.name) for subgoal in subgoals}
    for number, step in enumerate(plan, 1):
        is_whole = _words(step) in names or _CONDITION_OR_NEGATION.search(_words(step))
        for clause in [step] if is_whole else _CLAUSE_BREAK.split(step):
            if possible := meanings(clause.strip(), subgoals):
                yield number, clause.strip(), possible


def carry_out(
    situation: Situation,
    plan: Sequence[str],
    subgoals: Iterable[Subgoal],
    optional: Collection[str] = (),
) -> None:
    """Does what a free-text plan says. Raises `ImpossibleError` unless that finishes the task.

    Unlike `check`, this allows needless steps, and each has its effect: a key that is put down is
    no longer held. Text that commands no subgoal is passed over. So is a command that repeats the
    last one in other words, as "open the door" does after "unlock the door".

    Args:
        situation: where the plan starts.
        plan: its steps.
        subgoals: all that the task knows.
        optional: the names of subgoals that are passed over when they are impossible.
    """
    vocabulary = set(situation.vocabulary)
    subgoals = [subgoal for subgoal in subgoals if subgoal.name in vocabulary]
    last_name = last_text = ""
    for number, text, possible in _commands(plan, subgoals):
        reasons = []
        for name in possible:
            try:
                reached = getattr(situation, "exactly_after", situation.after)(name)
            except ImpossibleError as error:
                reasons.append(str(error))
                continue
            if reached is None:
                return
            situation, last_name, last_text = reached, name, text
            break
        else:
            is_repeat = last_name in possible and _words(text) != _words(last_text)
            if not (is_repeat or all(name in optional for name in possible)):
                raise ImpossibleError(f'step {number}, "{text}", is impossible: {reasons[0]}')
    raise ImpossibleError("the plan stops before the task is finished")
