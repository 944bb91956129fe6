"""The shipped guides, the controls, and the tables made from them."""

import numpy as np
import pytest

from hybrid_envs.minigrid.captioner import agenda_of
from hybrid_envs.minigrid.families import FAMILIES
from hybrid_envs.planning import check, solve
from hybrid_jax.assembly import Parts, choose_recording
from hybrid_jax.authoring.embeddings import principal_components
from hybrid_jax.authoring.recording import Answer, shipped_recording
from hybrid_jax.authoring.tables import build_guide, score_row
from hybrid_jax.config import Config
from hybrid_jax.language.llm import Reply
from hybrid_jax.language.replies import read_plan

DOORKEY = agenda_of(FAMILIES["DoorKey"])


@pytest.mark.parametrize("family", FAMILIES)
def test_a_shipped_guide_is_whole_and_its_labels_are_true(family):
    agenda, recording = agenda_of(FAMILIES[family]), shipped_recording(family)
    situations = {(s.task, s.caption): s for s in agenda.situations}
    for plan in recording.plans:
        situation = situations[plan.task, plan.state]
        said = read_plan(Reply(plan.attempts[-1].reply))
        assert plan.steps == (check(situation, said) if plan.source == "llm" else solve(situation))
    answers = [
        a
        for kind in (recording.scores, recording.done)
        for row in kind.by_subgoal.values()
        for a in row
    ]
    assert all(answer.reply for answer in answers) and recording.llm["digest"]
    assert len(answers) + sum(len(plan.attempts) for plan in recording.plans) <= 500
    guide = build_guide(choose_recording(Config(), Parts(), agenda), agenda, 30, True, 16)
    assert (guide.replans[:, list(agenda.cases)] >= 0).all()


def test_doorkeys_guide_is_all_the_models():
    assert {shipped_recording("DoorKey").sources[kind] for kind in ("plans", "scores", "done")} == {
        "llm"
    }


def answers(*values):
    return [Answer(caption="", value=value) for value in values]


def test_raw_scores_are_interpolated_and_skip_malformed_replies():
    row = score_row(answers(0.7, 0.2, 0.9, None, None, None, None, 0.5), 4, calibrate=False)
    assert row == pytest.approx([0.7, 0.2, 0.9, 0.8, 0.7, 0.6, 0.5])


def test_calibrated_scores_fall_strictly_and_cannot_mend_a_reversed_guide():
    row = score_row(answers(0.6, 0.5, 0.7, 0.6, 0.62, 0.4, 0.3, 0.31), 20, calibrate=True)
    assert row[[0, 1, 2, -1]] == pytest.approx([1, 0, 0.9, 0.1]) and (np.diff(row[2:]) < 0).all()
    assert np.ptp(score_row(answers(0, 1, *np.linspace(0, 1, 6)), 20, calibrate=True)[2:]) == 0


def test_principal_components_lose_nothing_that_a_linear_layer_could_use():
    vectors = np.random.default_rng(0).normal(size=(7, 384))
    reduced = np.column_stack([principal_components(vectors, 16), np.ones(7)])
    assert reduced @ np.linalg.lstsq(reduced, vectors)[0] == pytest.approx(vectors, abs=1e-5)


def test_controls_are_named_as_such():
    guide = choose_recording(Config(), Parts(), DOORKEY)
    flipped = choose_recording(Config(plans="reversed", scores="reversed"), Parts(), DOORKEY)
    assert flipped.sources["plans"] == flipped.sources["scores"] == "reversed"
    assert flipped.plans[1].steps == guide.plans[1].steps[::-1]
    first = [r.scores.by_subgoal["go to the goal"][0].value for r in (guide, flipped)]
    assert sum(first) == pytest.approx(1)


def test_a_users_functions_make_plans_and_scores_and_are_checked():
    order = ["pick up the key", "unlock the door", "go to the goal"]
    parts = Parts(
        planner=lambda task, state, options: sorted(options, key=order.index),
        scorer=lambda g, caption: 0.25,
    )
    recording = choose_recording(Config(), parts, DOORKEY)
    assert recording.sources["plans"] == recording.sources["scores"] == "function"
    with pytest.raises(ValueError, match="must unlock the door first"):
        choose_recording(Config(), Parts(planner=lambda task, state, options: options), DOORKEY)
    with pytest.raises(ValueError, match=r"scores lie in \[0, 1\]"):
        choose_recording(Config(), Parts(scorer=lambda g, caption: 7), DOORKEY)
