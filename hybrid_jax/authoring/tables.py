"""From a recording to the arrays of a `Guide`."""

import collections

import numpy as np
from scipy.optimize import isotonic_regression

from hybrid_envs.captions import DONE, NEAREST, UNREADY
from hybrid_envs.planning import Agenda, Case
from hybrid_jax.authoring.embeddings import principal_components
from hybrid_jax.authoring.recording import TRIGGERS, Answer, Recording
from hybrid_jax.authoring.vetting import is_done
from hybrid_jax.errors import InputError
from hybrid_jax.guidance.guide import FAR_SCORE, NEAR_SCORE, Guide

ANCHORS = np.array([0, 0.1, 0.25, 0.45, 0.7, 1])  # the worded distances, as shares of the span

type Step = tuple[str, int | None]  # its text, and its subgoal's id if it is grounded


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


def _with_prefix(first: list[Step], rest: list[Step]) -> tuple[tuple[Step, ...], int]:
    """(plan, pointer) for `rest`, after the grounded steps of `first` that it no longer needs."""
    needed = collections.Counter(subgoal for _, subgoal in rest)
    prefix: list[Step] = []
    for text, subgoal in reversed(first):
        needed[subgoal] -= 1
        if subgoal is not None and needed[subgoal] < 0:
            prefix.insert(0, (text, subgoal))
    return (*prefix, *rest), len(prefix)


def _plans(recording: Recording, agenda: Agenda) -> tuple[list[tuple[Step, ...]], np.ndarray]:
    """The distinct plans, and the table of replans that points into them."""
    recorded = {(plan.task, plan.state, plan.trigger): plan.steps for plan in recording.plans}

    def steps(case: Case, trigger: str) -> list[Step]:
        texts = recorded[case.situation.task, case.situation.caption, trigger]
        named = ((text, recording.grounding.get(text, text)) for text in texts)
        bound: list[Step] = [
            (text, i) for text, name in named for i in (case.steps[name] if name else [None])
        ]
        return bound or [(texts[0], None)]

    rows: dict[tuple[Step, ...], int] = {}
    replans = np.full((len(TRIGGERS), max(agenda.cases) + 1, 2), -1, np.int32)
    for index, case in agenda.cases.items():
        first = steps(agenda.cases[case.start], TRIGGERS[0])
        for row, trigger in enumerate(TRIGGERS):
            plan, pointer = _with_prefix(first, steps(case, trigger))
            replans[row, index] = rows.setdefault(plan, len(rows)), pointer
    return list(rows), replans


def build_guide(
    recording: Recording, agenda: Agenda, span: int, calibrate: bool, embedding_size: int
) -> Guide:
    plans, replans = _plans(recording, agenda)
    steps = list(dict.fromkeys(step for plan in plans for step in plan))
    longest = max(map(len, plans))
    padded = [[steps.index(plan[min(k, len(plan) - 1)]) for k in range(longest)] for plan in plans]

    texts = sorted(recording.embeddings)
    scores = np.zeros((len(steps), NEAREST + span + 1), np.float32)
    done = np.zeros(scores.shape, bool)
    codes = 1 + max(max(subgoal.phrases) for subgoal in agenda.subgoals)
    phrases = np.zeros((len(steps), codes), np.int32)
    for row, (text, subgoal_id) in enumerate(steps):
        if text in recording.grounding:
            phrases[row] = texts.index(text)
        if subgoal_id is None:
            continue
        subgoal = agenda.subgoals[subgoal_id]
        scores[row] = score_row(recording.scores.by_subgoal[subgoal.name], span, calibrate)
        flags = [is_done(answer) for answer in recording.done.by_subgoal[subgoal.name]]
        done[row, :NEAREST], done[row, NEAREST:] = flags[:NEAREST], flags[NEAREST]
        if text not in recording.grounding:
            by_code = {code: texts.index(phrase) for code, phrase in subgoal.phrases.items()}
            phrases[row] = [by_code.get(code, min(by_code.values())) for code in range(codes)]

    vectors = np.array([recording.embeddings[text] for text in texts])
    arrays: dict = {
        "plans": np.array(padded, np.int32),
        "lengths": np.array([len(plan) for plan in plans], np.int32),
        "replans": replans,
        "subgoals": np.array([subgoal or 0 for _, subgoal in steps], np.int32),
        "grounded": np.array([subgoal is not None for _, subgoal in steps]),
        "scores": scores,
        "done": done,
        "phrases": phrases,
        "embeddings": principal_components(vectors, embedding_size),
    }
    return Guide(**arrays)
