"""The shipped guides, the controls, and the tables made from them."""

import numpy as np
import pytest

from hybrid_envs.planning import check, solve
from hybrid_jax.authoring.answers import Answer
from hybrid_jax.authoring.controls import with_plans, with_scores
from hybrid_jax.authoring.embeddings import with_embeddings
from hybrid_jax.authoring.recording import shipped_recording
from hybrid_jax.authoring.tables import build_guide, score_row
from hybrid_jax.language.llm import Reply
from hybrid_jax.language.replies import read_plan
from hybrid_jax.tasks import built_in_agendas

AGENDAS = {agenda.name: agenda for agenda in built_in_agendas()}
DOORKEY = AGENDAS["DoorKey"]


@pytest.mark.parametrize("family", AGENDAS)
def test_a_shipped_guide_is_whole_and_its_labels_are_true(family):
    agenda, recording = AGENDAS[family], shipped_recording(family)
    situations = {(s.task, s.caption): s for s in agenda.situations}
    choices = {(choice.task, choice.state): choice for choice in recording.choices}
    for plan in recording.plans:
        situation = situations[plan.task, plan.state]
        assert len(plan.steps) == len(solve(situation))
        if plan.source == "llm":
            assert plan.steps == check(situation, read_plan(Reply(plan.attempts[-1].reply)))
            continue
        assert plan.source == "llm-stepwise" and all(a.rejected for a in plan.attempts)
        for step in plan.steps:
            choice = choices[situation.task, situation.caption]
            said = [read_plan(Reply(attempt.reply))[0] for attempt in choice.attempts]
            never_said = [option for option in choice.options if option not in said]
            assert [step] == (said[-1:] if choice.is_the_models else never_said)
            situation = situation.after(step)
        assert situation is None
    answers = [
        a
        for kind in (recording.scores, recording.done)
        for row in kind.by_subgoal.values()
        for a in row
    ]
    assert all(answer.reply for answer in answers) and recording.llm["digest"]
    assert len(answers) + sum(len(x.attempts) for x in (*recording.plans, *choices.values())) <= 500
    guide = build_guide(with_embeddings(recording, agenda), agenda, 30, True, 16)
    assert (guide.replans[: 1 + agenda.replans_on_failure, list(agenda.cases)] >= 0).all()


def test_doorkeys_guide_is_all_the_models():
    assert {shipped_recording("DoorKey").sources[kind] for kind in ("plans", "scores", "done")} == {
        "llm"
    }


def test_a_control_keeps_none_of_the_models_choices():
    guide = shipped_recording("UnlockPickup")
    assert "stepwise" in guide.sources
    assert "stepwise" not in with_plans(guide, AGENDAS["UnlockPickup"], "scripted", 0).sources


def answers(*values):
    return [Answer(caption="", value=value) for value in values]


def test_raw_scores_are_interpolated_and_skip_malformed_replies():
    row = score_row(answers(0.7, 0.2, 0.9, None, None, None, None, 0.5), 4, calibrate=False)
    assert row == pytest.approx([0.7, 0.2, 0.9, 0.8, 0.7, 0.6, 0.5])


def test_calibrated_scores_fall_strictly_and_cannot_mend_a_reversed_guide():
    row = score_row(answers(0.6, 0.5, 0.7, 0.6, 0.62, 0.4, 0.3, 0.31), 20, calibrate=True)
    assert row[[0, 1, 2, -1]] == pytest.approx([1, 0, 0.9, 0.1]) and (np.diff(row[2:]) < 0).all()
    assert np.ptp(score_row(answers(0, 1, *np.linspace(0, 1, 6)), 20, calibrate=True)[2:]) == 0


def test_controls_are_named_as_such():
    guide = shipped_recording("DoorKey")
    flipped = with_scores(with_plans(guide, DOORKEY, "reversed", 0), "reversed", 0)
    assert flipped.sources["plans"] == flipped.sources["scores"] == "reversed"
    assert flipped.plans[1].steps == guide.plans[1].steps[::-1]
    first = [r.scores.by_subgoal["go to the goal"][0].value for r in (guide, flipped)]
    assert sum(first) == pytest.approx(1)


def test_a_users_functions_make_plans_and_scores_and_are_checked():
    order = ["pick up the key", "unlock the door", "go to the goal"]
    guide = shipped_recording("DoorKey")
    planned = with_plans(guide, DOORKEY, lambda t, s, options: sorted(options, key=order.index), 0)
    recording = with_scores(planned, lambda subgoal, caption: 0.25, 0)
    assert recording.sources["plans"] == recording.sources["scores"] == "function"
    with pytest.raises(ValueError, match="must unlock the door first"):
        with_plans(guide, DOORKEY, lambda task, state, options: options, 0)
    with pytest.raises(ValueError, match=r"scores lie in \[0, 1\]"):
        with_scores(guide, lambda subgoal, caption: 7, 0)
