"""From beliefs and scores to the arrays of a `Guide`."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from hybrid_envs.names import Names
from hybrid_jax.authoring.answers import Answer, Answers
from hybrid_jax.authoring.belief_recording import BeliefRecording
from hybrid_jax.authoring.beliefs import Beliefs
from hybrid_jax.authoring.chaining import Chain, chain
from hybrid_jax.authoring.controls import LINEAR
from hybrid_jax.authoring.recording import TRIGGERS
from hybrid_jax.authoring.tables import score_row
from hybrid_jax.authoring.weighing import Knowledge
from hybrid_jax.guidance.guide import Guide
from hybrid_jax.guidance.recipes import Recipes

COLUMNS = 20  # in the span, so that each worded distance falls on one


def first_beliefs(recording: BeliefRecording, names: Names) -> Beliefs:
    """A guide's beliefs, with the goal of the run that uses them."""
    return dataclasses.replace(recording.beliefs(), names=names)


def _plan_tables(plan: Chain, marks: np.ndarray, span: np.ndarray, version: int) -> dict:
    """The fields of a `Guide` that a repair can change."""
    kinds = {"f": np.float32, "i": np.int32, "b": bool}
    tables = {name: each.astype(kinds[each.dtype.kind]) for name, each in vars(plan).items()}
    order = tables.pop("order")
    return {
        "plans": np.pad(order, (0, len(plan.repeats) - len(order)), "edge")[None],
        "lengths": np.array([len(order)], np.int32),
        "recipes": Recipes(version=np.int32(version), marks=marks, span=span, **tables),  # type: ignore[arg-type]
    }


def with_plan(guide: Guide, plan: Chain, version: int) -> Guide:
    """A guide on the host, with another plan and the same shapes."""
    assert guide.recipes is not None
    marks, span = np.asarray(guide.recipes.marks), np.asarray(guide.recipes.span)
    return guide.replace(**_plan_tables(plan, marks, span, version))


def guide_from_beliefs(
    beliefs: Beliefs, scores: Answers, calibrate: bool, marks: Sequence[int], span: float
) -> Guide:
    """The guide that a run begins with. Its entries are the milestones, told by a flag for each.

    Args:
        beliefs: what the plan follows from.
        scores: of each milestone's captions. One that was not asked about gets the mean of the
            others, in case experience brings it into the plan.
        calibrate: whether to calibrate the scores (see `score_row`).
        marks: each place's `Caption.sought`.
        span: the distance that counts as very far.
    """
    milestones = beliefs.names.milestones
    rows = {name: score_row(row, COLUMNS, calibrate) for name, row in scores.by_subgoal.items()}
    linear = score_row([Answer(caption="", value=value) for value in LINEAR], COLUMNS, False)
    usual = np.mean(list(rows.values()) or [linear], axis=0)
    table, count = (
        np.array([rows.get(name, usual) for name in milestones], np.float32),
        len(milestones),
    )
    plan = chain(Knowledge.untested(beliefs))
    arrays: dict = {
        **_plan_tables(plan, np.array(marks, np.int32), np.array(span, np.float32), 0),
        "replans": np.zeros((len(TRIGGERS), 1, 2), np.int32),
        "subgoals": np.arange(count, dtype=np.int32),
        "grounded": np.ones(count, bool),
        "scores": table,
        "done": np.zeros(table.shape, bool),
        "phrases": np.arange(count, dtype=np.int32)[:, None],
        "embeddings": np.eye(count, dtype=np.float32),
    }
    return Guide(**arrays)
