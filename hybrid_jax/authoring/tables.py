"""From a recording to the arrays of a `Guide`."""

import collections

import numpy as np
from scipy.optimize import isotonic_regression

from hybrid_envs.captions import DONE, NEAREST, UNREADY
from hybrid_envs.planning import Agenda, Case
from hybrid_jax.authoring.answers import Answer
from hybrid_jax.authoring.embeddings import principal_components
from hybrid_jax.authoring.recording import TRIGGERS, Recording, triggers_of
from hybrid_jax.authoring.vetting import is_done
from hybrid_jax.errors import InputError, one_line
from hybrid_jax.guidance.guide import FAR_SCORE, NEAR_SCORE, Guide

ANCHORS = np.array([0, 0.1, 0.25, 0.45, 0.7, 1])  # the worded distances, as shares of the span

# One entry of a plan: its text, and its subgoal's id if it is grounded.
type Entry = tuple[str, int | None]


def score_row(answers: list[Answer], span: int, calibrate: bool) -> np.ndarray:
    """A score for every caption index, interpolated between the distances that were read.

    Calibration makes the scores fall with distance, stretches them over a fixed range, and puts
    done at 1 and unready at 0. What it keeps of the model is the shape of the curve.
    """
    read = np.array([answer.value for answer in answers], float)
    known = ~np.isnan(read[NEAREST:])
    if not known.any():
        raise InputError(
            f"this guide has no score for {answers[NEAREST].caption!r} or any other distance"
        )
    anchors, values = span * ANCHORS[known], read[NEAREST:][known]
    ends = np.where(np.isnan(read[:NEAREST]), values[[0, -1]], read[:NEAREST])
    if calibrate:
        fit = isotonic_regression(values, increasing=False)
        # One point for each run of pooled scores, so the curve has no flat stretch to stall on.
        anchors = np.array([run.mean() for run in np.split(anchors, fit.blocks[1:-1])])
        anchors[0], anchors[-1] = 0, span
        values = fit.x[fit.blocks[:-1]]
        stretched = np.interp(values, (values[-1], values[0]), (FAR_SCORE, NEAR_SCORE))
        values = stretched if len(values) > 1 else np.array([0.5])
        ends[DONE], ends[UNREADY] = 1, 0
    return np.concatenate([ends, np.interp(np.arange(span + 1), anchors, values)])


def _with_prefix(first: list[Entry], rest: list[Entry]) -> tuple[tuple[Entry, ...], int]:
    """A replan as (plan, pointer): what `first` has already achieved, and then `rest`.

    An entry of `first` counts as achieved if it is grounded and `rest` no longer needs it.
    """
    needed = collections.Counter(subgoal for _, subgoal in rest)
    achieved = []
    for text, subgoal in reversed(first):
        needed[subgoal] -= 1
        if subgoal is not None and needed[subgoal] < 0:
            achieved.append((text, subgoal))
    return (*reversed(achieved), *rest), len(achieved)


def _plans(recording: Recording, agenda: Agenda) -> tuple[list[tuple[Entry, ...]], np.ndarray]:
    """The distinct plans, and the table of replans that points into them."""
    recorded = {(plan.task, plan.state, plan.trigger): plan.steps for plan in recording.plans}

    def entries(case: Case, trigger: str) -> list[Entry]:
        texts = recorded[case.situation.task, case.situation.caption, trigger]
        named = ((text, recording.grounding.get(text, text)) for text in texts)
        bound: list[Entry] = [
            (text, i) for text, name in named for i in (case.steps[name] if name else [None])
        ]
        return bound or [(texts[0], None)]

    rows: dict[tuple[Entry, ...], int] = {}
    replans = np.full((len(TRIGGERS), max(agenda.cases) + 1, 2), -1, np.int32)
    for index, case in agenda.cases.items():
        first = entries(agenda.cases[case.start], TRIGGERS[0])
        for row, trigger in enumerate(triggers_of(agenda)):
            plan, pointer = _with_prefix(first, entries(case, trigger))
            replans[row, index] = rows.setdefault(plan, len(rows)), pointer
    return list(rows), replans


def build_guide(
    recording: Recording, agenda: Agenda, span: int, calibrate: bool, embedding_size: int
) -> Guide:
    """The tables that training looks a recording's answers up in.

    Args:
        recording: the answers, with an embedding for every phrase (see `with_embeddings`).
        agenda: the task's subgoals and situations.
        span: the distance that counts as very far.
        calibrate: whether to calibrate the scores (see `score_row`).
        embedding_size: how many principal components of the embeddings to keep.
    """
    recording.check_covers(agenda)
    if missing := set(recording.phrases(agenda)) - recording.embeddings.keys():
        raise InputError(
            f"this guide's embeddings.npz lacks {one_line(min(missing), 80)!r}; "
            "put back the file that was saved with its guide.json"
        )
    plans, replans = _plans(recording, agenda)
    entries = list(dict.fromkeys(entry for plan in plans for entry in plan))
    entry_rows = {entry: row for row, entry in enumerate(entries)}
    longest = max(map(len, plans))
    padded = [[entry_rows[plan[min(k, len(plan) - 1)]] for k in range(longest)] for plan in plans]

    phrase_rows = {phrase: row for row, phrase in enumerate(sorted(recording.embeddings))}
    scores = np.zeros((len(entries), NEAREST + span + 1), np.float32)
    done = np.zeros(scores.shape, bool)
    codes = 1 + max(max(subgoal.phrases) for subgoal in agenda.subgoals)
    phrases = np.zeros((len(entries), codes), np.int32)
    for row, (text, subgoal_id) in enumerate(entries):
        if text in recording.grounding:  # free text, which the policy is told as it is
            phrases[row] = phrase_rows[text]
        if subgoal_id is None:
            continue
        subgoal = agenda.subgoals[subgoal_id]
        scores[row] = score_row(recording.scores.by_subgoal[subgoal.name], span, calibrate)
        flags = [is_done(answer) for answer in recording.done.by_subgoal[subgoal.name]]
        done[row, :NEAREST], done[row, NEAREST:] = flags[:NEAREST], flags[NEAREST]
        if text not in recording.grounding:
            by_code = {code: phrase_rows[phrase] for code, phrase in subgoal.phrases.items()}
            phrases[row] = [by_code.get(code, min(by_code.values())) for code in range(codes)]

    vectors = np.array([recording.embeddings[phrase] for phrase in phrase_rows])
    arrays: dict = {
        "plans": np.array(padded, np.int32),
        "lengths": np.array([len(plan) for plan in plans], np.int32),
        "replans": replans,
        "subgoals": np.array([subgoal or 0 for _, subgoal in entries], np.int32),
        "grounded": np.array([subgoal is not None for _, subgoal in entries]),
        "scores": scores,
        "done": done,
        "phrases": phrases,
        "embeddings": principal_components(vectors, embedding_size),
    }
    return Guide(**arrays)
