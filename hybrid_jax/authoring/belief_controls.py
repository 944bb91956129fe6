"""Beliefs that no language model holds, to compare a model's with."""

import dataclasses

import numpy as np

from hybrid_envs.names import Names
from hybrid_jax.authoring.belief_recording import DOUBT, BeliefRecording, rows_of
from hybrid_jax.authoring.beliefs import RELATIONS, Beliefs
from hybrid_jax.authoring.controls import scripted_answers
from hybrid_jax.authoring.word_matching import beliefs_from_words
from hybrid_jax.errors import InputError, unknown

CONTROLS = ("guide", "blank", "reversed", "random", "words")


def blank(names: Names) -> BeliefRecording:
    """A guide with no beliefs, and scores that are linear in distance."""
    scores, _ = scripted_answers(names.subgoals)
    return BeliefRecording(names=names, source="blank", scores=scores)


def with_beliefs(recording: BeliefRecording, beliefs: Beliefs, source: str) -> BeliefRecording:
    """The guide with `beliefs` in place of its own and of their corrections.

    Args:
        recording: the guide, whose scores are kept.
        beliefs: beliefs about the same milestones, holdings and places.
        source: what made them, for a run's summary.

    Example:
        guide = with_beliefs(blank(names), read_beliefs("true.yaml", names), "true")
    """
    ours, theirs = recording.names, beliefs.names
    if any(getattr(ours, kind) != getattr(theirs, kind) for kind in RELATIONS.values()):
        raise InputError("these beliefs are about other names than the guide's")
    replaced = {"source": source, "rows": rows_of(beliefs), "corrections": {}}
    return recording.model_copy(update=replaced | {"questions": 0, "malformed": []})


def reversed_beliefs(beliefs: Beliefs) -> Beliefs:
    """One minus every belief. No opinion stays no opinion."""
    return dataclasses.replace(beliefs, **{r: 1 - getattr(beliefs, r) for r in RELATIONS})


def random_beliefs(beliefs: Beliefs, seed: int) -> Beliefs:
    """As many believed entries in each relation as `beliefs` has, in random places.

    If `beliefs` are blank, each relation gets as many as there are milestones.
    """
    rng, drawn = np.random.default_rng(seed), Beliefs.blank(beliefs.names)
    is_blank = all(np.isnan(getattr(beliefs, relation)).all() for relation in RELATIONS)
    for relation in RELATIONS:
        table = getattr(drawn, relation)
        table[:] = DOUBT
        if relation == "after":
            np.fill_diagonal(table, np.nan)
        count = len(table) if is_blank else np.sum(getattr(beliefs, relation) > 0.5)
        table.flat[rng.permutation(np.flatnonzero(~np.isnan(table)))[:count]] = 1 - DOUBT
    return drawn


def with_control(recording: BeliefRecording, control: str, seed: int) -> BeliefRecording:
    """The guide with its beliefs replaced by those of one of `CONTROLS`, and labelled so."""
    if control not in CONTROLS:
        raise unknown("control of beliefs", control, CONTROLS)
    if control == "guide":
        return recording
    if control == "blank":
        beliefs = Beliefs.blank(recording.names)
    elif control == "reversed":
        beliefs = reversed_beliefs(recording.beliefs())
    elif control == "random":
        beliefs = random_beliefs(recording.beliefs(), seed)
    else:
        beliefs = beliefs_from_words(recording.names)
    return with_beliefs(recording, beliefs, control)
