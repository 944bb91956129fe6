"""A reader of manuals that knows no meanings. It shows what a model adds to matching words."""

import re

import numpy as np

from hybrid_envs.names import Names
from hybrid_jax.authoring.belief_recording import DOUBT
from hybrid_jax.authoring.beliefs import RELATIONS, Beliefs
from hybrid_jax.authoring.questions import NUMBER_WORDS
from hybrid_jax.errors import InputError

type Words = tuple[str, ...]


def _words(text: str) -> Words:
    """In lower case, without articles or common endings, so that "placed" matches "place"."""
    words = re.findall(r"[^\W_]+", text.lower())
    stems = (re.sub(r"(?<=\w\w\w)(?:ing|e[dns]|[es])$", "", word) for word in words)
    return tuple(stem for stem in stems if stem not in ("a", "an", "the"))


def _best_sentences(milestone: Words, sentences: list[Words]) -> list[Words]:
    """The sentences that hold the milestone's name, each without that name.

    Failing any, those that hold the most of its words.
    """
    length = len(milestone)
    quoting = [
        sentence[:start] + sentence[start + length :]
        for sentence in sentences
        for start in [next((i for i in range(len(sentence)) if _has(sentence, i, milestone)), None)]
        if start is not None
    ]
    shared = [len(set(milestone).intersection(sentence)) for sentence in sentences]
    least = max([*shared, 1])
    return quoting or [
        tuple(word for word in sentence if word not in milestone)
        for sentence, count in zip(sentences, shared, strict=True)
        if count >= least
    ]


def _has(sentence: Words, start: int, phrase: Words) -> bool:
    return bool(phrase) and sentence[start : start + len(phrase)] == phrase


def _mentions(sentence: Words, phrases: set[Words]) -> dict[Words, float]:
    """The phrases in a sentence, each with the number before it or else 1. The longest wins."""
    numbers = {_words(word)[0]: count for count, word in enumerate(NUMBER_WORDS, 1)}
    lengths = sorted({len(phrase) for phrase in phrases if phrase}, reverse=True)
    found: dict[Words, float] = {}
    start = 0
    while start < len(sentence):
        candidates = (sentence[start : start + length] for length in lengths)
        phrase = next((words for words in candidates if words in phrases), ())
        if phrase:
            before = sentence[start - 1] if start else ""
            is_count = re.fullmatch(r"[1-9][0-9]{0,8}", before)
            found[phrase] = int(before) if is_count else numbers.get(before, 1)
        start += len(phrase) or 1
    return found


def beliefs_from_words(names: Names) -> Beliefs:
    """What a manual seems to say, going only by which names share a sentence.

    A holding, place or milestone in a milestone's sentence is needed, near or before it. Otherwise,
    a holding or place within the milestone's own name is given or built by it.
    """
    if not names.manual:
        raise InputError("the control `words` reads the manual, and this task has none")
    sentences = [_words(text) for text in re.split(r"[.!?;](?:\s|$)|\n\s*+[-*\n]", names.manual)]
    words = {kind: [_words(name) for name in getattr(names, kind)] for kind in RELATIONS.values()}
    things = {*words["holdings"], *words["places"]}
    beliefs = Beliefs.blank(names)
    for i, milestone in enumerate(words["milestones"]):
        mentioned: dict[Words, float] = {}
        for sentence in _best_sentences(milestone, sentences):
            mentioned |= _mentions(sentence, things | set(words["milestones"]) - {milestone})
        in_name = _mentions(milestone, things).keys()
        made = {x for x in in_name if not any(other[-len(x) :] == x for other in mentioned)}
        for relation, kind in RELATIONS.items():
            chosen = made if relation in ("gives", "builds") else mentioned
            is_chosen = [name in chosen for name in words[kind]]
            getattr(beliefs, relation)[i] = np.where(is_chosen, 1 - DOUBT, DOUBT)
        beliefs.amounts[i] = [mentioned.get(name, 1) for name in words["holdings"]]
    np.fill_diagonal(beliefs.after, np.nan)
    return beliefs
