import dataclasses
import re

import numpy as np
import pytest
from scipy.special import expit

from bakery import NAMES, RULES, Expert
from hybrid_jax.authoring import questions
from hybrid_jax.authoring.belief_file import believed_by_milestone
from hybrid_jax.authoring.beliefs import RELATIONS
from hybrid_jax.authoring.interview import ask_beliefs, calibrated
from hybrid_jax.errors import LLMError
from hybrid_jax.language.asking import Asker
from hybrid_jax.language.llm import Reply


@pytest.fixture
def ask(tmp_path):
    def ask(llm, **changes):
        asker = Asker(llm, tmp_path, workers=1, quiet=True)
        return ask_beliefs(asker, dataclasses.replace(NAMES, **changes))

    return ask


def yes(log_odds):
    chance = float(expit(log_odds))
    return Reply("Yes" if chance > 0.5 else "No", {"Yes": chance, "No": 1 - chance})


def test_a_model_that_answers_in_plain_words_gives_exactly_its_answers(ask):
    guide = ask(Expert())
    assert believed_by_milestone(guide.beliefs()) == RULES
    values = np.concatenate([getattr(guide.beliefs(), r).ravel() for r in RELATIONS])
    assert set(values[~np.isnan(values)]) == {0.02, 0.98}
    assert guide.sources == dict.fromkeys(("beliefs", "plans", "scores"), "llm") | {
        "llm": "scripted"
    }


def test_with_a_goal_only_what_leads_to_it_is_asked_about(ask):
    llm = Expert()
    guide = ask(llm, goal="grind flour")
    leading = {"grind flour", "harvest wheat", "raise mill"}
    assert guide.scores.by_subgoal.keys() == leading
    beliefs = guide.beliefs()
    for i, milestone in enumerate(NAMES.milestones):
        is_blank = all(np.isnan(getattr(beliefs, relation)[i]).all() for relation in RELATIONS)
        assert is_blank == (milestone not in leading)
    assert not any('To "bake bread"' in request.messages[-1][1] for request in llm.asked)


def test_milestones_alone_are_ordered_by_after(ask):
    rules = {"a": {}, "b": {"after": ["c"]}, "c": {"after": ["a"]}, "d": {}}
    guide = ask(Expert(rules), milestones=tuple(rules), holdings=(), places=(), goal="b")
    assert believed_by_milestone(guide.beliefs()) == rules
    assert guide.rows.keys() == {"a", "b", "c"}


def test_a_goal_in_a_cycle_is_asked_about_once(ask):
    rules = {"a": {"after": ["b"]}, "b": {"after": ["a"]}}
    guide = ask(Expert(rules), milestones=tuple(rules), holdings=(), places=(), goal="b")
    assert guide.questions == 2


def test_after_is_asked_only_of_milestones_that_provide_nothing(ask):
    asked = ~np.isnan(ask(Expert()).beliefs().after).all(axis=0)
    assert np.array(NAMES.milestones)[asked].tolist() == ["light fire", "sing"]


def test_every_question_about_beliefs_begins_with_the_same_text_and_holds_the_manual(ask):
    llm = Expert()
    ask(llm)
    conversations = [request.messages for request in llm.asked if len(request.messages) > 1]
    assert len({messages[:-1] for messages in conversations}) == 1
    assert all(NAMES.manual in messages[-1][1].rpartition("\n")[0] for messages in conversations)


@pytest.mark.parametrize(
    "log_odds, believed",
    [
        ([8.6, 7.2, 3.3, -2], [True, True, False, False]),  # far below the surest
        ([1.4, 0.4, -0.4], [True, True, False]),  # nothing is sure, so each answer stands
        ([25, 5], [True, True]),
        ([-3, -9], [False, False]),
    ],
)
def test_calibration_keeps_the_order_and_drops_what_is_far_less_sure(log_odds, believed):
    beliefs = calibrated(expit(log_odds).tolist())
    assert [belief > 0.5 for belief in beliefs] == believed
    assert beliefs == sorted(beliefs, reverse=True) and 0.02 <= beliefs[-1] < beliefs[0] <= 0.98


def test_a_source_that_is_listed_but_not_confirmed_is_not_believed(ask):
    replies = {
        'Which action gives you "wheat"?': '["harvest wheat", "sing"]',
        'Does "sing" give you "wheat"?': yes(0.6),
        'Which action builds "field"?': '["harvest wheat"]',
        'Does "harvest wheat" build "field"?': yes(0.3),  # but it is surely done there
    }
    assert believed_by_milestone(ask(Expert(override=replies.get)).beliefs()) == RULES


def test_a_malformed_reply_is_no_opinion_and_is_kept(ask):
    replies = {
        'To "grind flour", must you be at "mill"?': "Perhaps",
        'To "grind flour", how many "wheat" do you need?': "Some",
        'Which action gives you "bread"?': '["buy it"]',
    }
    guide = ask(Expert(override=replies.get))
    beliefs = guide.beliefs()
    assert np.isnan(beliefs.near[1, 1]) and np.isnan(beliefs.gives[:, 0]).all()
    assert beliefs.amounts[1, 2] == 1
    assert {bad.question: bad.reply for bad in guide.malformed} == replies


@pytest.mark.parametrize("pattern, kind", [("^Which", "lists"), ("^To", "yes or no")])
def test_mostly_malformed_replies_of_one_kind_are_refused_early(ask, pattern, kind):
    llm = Expert(override=lambda question: re.search(pattern, question) and "Hm")
    with pytest.raises(LLMError, match=f"should be {kind} are malformed, such as 'Hm'"):
        ask(llm)
    assert len(llm.asked) < 25


def test_amounts_that_a_manual_does_not_state_count_as_one(ask):
    rules = dict.fromkeys(RULES, {"needs": {"flour": 2}})
    guide = ask(Expert(rules, override=lambda question: "how many" in question and '["enough"]'))
    assert len(guide.malformed) == len(rules) and (guide.beliefs().amounts == 1).all()


def test_a_manual_that_cannot_fit_is_refused_before_any_call(ask):
    llm = Expert()
    llm.context = 4096
    with pytest.raises(LLMError, match="shorten the manual or raise --context"):
        ask(llm, manual="Bake. " * 600)
    assert not llm.asked


@pytest.mark.parametrize(
    "text, amount",
    [
        *[("2", 2), ("**3**", 3), ("Two.", 2), ("You need 4 reeds", 4), ("0.5", 0.5), ("12\n", 12)],
        ('["none"]', 0),
        *[(text, None) for text in ("2-3", "2 or 3", "-1", "1,000", "Tender", "Yes", "9" * 400)],
    ],
)
def test_amounts_are_read(text, amount):
    assert questions.read_amount(Reply(text)) == amount


@pytest.mark.parametrize(
    "text, listed",
    [
        ('["sing", "Light_fire", "sing"]', ["sing", "light fire"]),
        ('```json\n["sing"]\n```', ["sing"]),
        ("Sing.", ["sing"]),
        *[(text, []) for text in ('["none"]', "[]", "None.")],
        *[(text, None) for text in ('["sing", "dance"]', '["sing", "li', "Yes", "")],
    ],
)
def test_lists_of_milestones_are_read(text, listed):
    assert questions.read_milestones(Reply(text), NAMES.milestones) == listed
