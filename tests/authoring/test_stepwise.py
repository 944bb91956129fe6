"""Asking for one subgoal at a time. The models here are scripted, or replay a shipped guide."""

import json

import pytest

import hybrid_jax
from hybrid_envs.minigrid.situations import GridSituation
from hybrid_envs.planning import ImpossibleError, check
from hybrid_jax.authoring.recording import load_recording, shipped_recording
from hybrid_jax.authoring.stepwise import check_step
from hybrid_jax.errors import InputError
from hybrid_jax.language.llm import Reply
from hybrid_jax.tasks import agenda_for
from support import TINY

ENVS = {
    "UnlockPickup": "MiniGrid-UnlockPickup-v0",
    "BlockedUnlockPickup": "MiniGrid-BlockedUnlockPickup-v0",
    "KeyCorridor": "MiniGrid-KeyCorridorS3R3-v0",
    "ObstructedMaze": "MiniGrid-ObstructedMaze-1Dl-v0",
}
DOORKEY = TINY["env"]
KEY, UNLOCK, GOAL = "pick up the key", "unlock the door", "go to the goal"


class Model:
    """Answers the step prompt with `step`, and fails at every whole plan."""

    identity = {"model": "scripted"}

    def __init__(self, step):
        self.step, self.asked = step, []

    def ask(self, request):
        if request.probabilities:
            return Reply("0.5")
        if request.messages[0][1].endswith("Plan:"):
            return Reply("Sorry, I cannot.")
        self.asked.append(request)
        return Reply(self.step(request))


def knows_doorkey(request):
    return json.dumps([step for step in (KEY, UNLOCK, GOAL) if step in request.choices])


@pytest.fixture
def record(tmp_path):
    def record(llm, env=DOORKEY, **options):
        folders = {"out": tmp_path / "guide", "cache": tmp_path / "cache"}
        return hybrid_jax.precompute(env, llm, **folders, quiet=True, **options)

    return record


@pytest.mark.parametrize("family", ENVS)
def test_the_small_models_replies_make_the_shipped_plans_with_default_options(record, family):
    shipped, replies = shipped_recording(family), {}
    for plan in shipped.plans:
        template = shipped.prompts["plan" if plan.trigger == "periodic" else "replan"]
        replies[template.partition("{")[0], plan.state] = plan.attempts
    for choice in shipped.choices:
        replies[shipped.prompts["step"].partition("{")[0], choice.state] = choice.attempts

    class Replay:
        identity = {"model": "replay"}

        def ask(self, request):
            if request.probabilities:
                return Reply("0.5")
            text = request.messages[0][1]
            state = text.rpartition("State: ")[2].partition("\n")[0]
            (attempts,) = [a for (s, c), a in replies.items() if c == state and text.startswith(s)]
            return Reply(attempts[len(request.messages) // 2].reply)

    made = record(Replay(), ENVS[family]).recording
    assert made.prompts == shipped.prompts
    assert (made.plans, made.choices) == (shipped.plans, shipped.choices)


@pytest.mark.parametrize("pick", [min, max])
def test_any_model_that_keeps_to_the_options_gets_workable_plans(record, pick):
    model = Model(lambda request: json.dumps([pick(request.choices)]))
    made = record(model, ENVS["ObstructedMaze"]).recording
    situations = {s.caption: s for s in agenda_for(ENVS["ObstructedMaze"], None).situations}
    assert all(check(situations[plan.state], plan.steps) == plan.steps for plan in made.plans)
    first_questions = [request for request in model.asked if len(request.messages) == 1]
    assert len(first_questions) == len(situations) - 1  # one situation has a single option
    assert len(model.asked) == sum(len(choice.attempts) for choice in made.choices)


def test_a_rejected_step_is_handed_back_and_the_last_option_is_not_the_models(record):
    model = Model(lambda request: json.dumps([min(request.choices)]))
    vetting = record(model)
    (again,) = [request for request in model.asked if len(request.messages) > 1]
    assert again.choices == (KEY, UNLOCK) and "must unlock the door first" in again.messages[-1][1]
    assert {c.step: (c.how, len(c.attempts)) for c in vetting.recording.choices} == {
        KEY: ("after a rejection", 2),
        UNLOCK: ("last option left", 1),
        GOAL: ("only option", 0),
    }
    labels = {plan.steps[0]: plan.source for plan in vetting.recording.plans}
    assert labels == {KEY: "llm-stepwise", UNLOCK: "forced", GOAL: "forced"}
    assert "0 right at the first try, 1 after a rejection, 2 forced" in str(vetting)


def test_a_runs_summary_says_how_its_plans_were_asked_for(record, tmp_path):
    record(Model(knows_doorkey))
    run = hybrid_jax.train(**TINY, guide=tmp_path / "guide", calibrate=False, quiet=True)
    guide = run.summary["guide"]
    assert guide["plans"] == "forced and llm-stepwise"
    assert guide["stepwise"].startswith("2 right at the first try, 0 after a rejection, 1 forced")


def test_a_malformed_reply_rules_nothing_out_and_is_stored_as_it_came(record, tmp_path):
    def hesitates(request):
        first = json.loads(knows_doorkey(request))[0]
        return f"{first.capitalize()}." if len(request.messages) > 1 else "Hm\x1b[2J"

    assert "\x1b" not in str(record(Model(hesitates)))
    choice = next(c for c in load_recording(tmp_path / "guide").choices if c.step == KEY)
    assert [(a.reply, a.malformed) for a in choice.attempts] == [
        ("Hm\x1b[2J", True),
        ("Pick up the key.", False),
    ]


def test_the_step_prompt_can_be_replaced_and_is_stored_only_if_it_was_used(record, tmp_path):
    prompts, model = tmp_path / "prompts.yaml", Model(knows_doorkey)
    prompts.write_text("step: 'Next? {state}'")
    assert record(model, prompts=prompts).recording.prompts["step"] == "Next? {state}"
    assert {request.messages[0][1][:5] for request in model.asked} == {"Next?"}
    for whole_plans_only in ({"free_text": True}, {"plans": "fallback"}):
        with pytest.raises(InputError, match="no other is used here"):
            record(model, prompts=prompts, **whole_plans_only)
    options = {"plans": "scripted", "cache": tmp_path / "cache", "quiet": True}
    unused = hybrid_jax.precompute(DOORKEY, model, tmp_path / "other", **options)
    assert set(unused.recording.prompts) == {"plan", "replan", "score", "done"}


def test_a_step_that_is_possible_but_would_have_to_be_undone_is_rejected():
    blocked = GridSituation("pick up the target", locked=True, key="floor", obstacle="door")
    assert blocked.after(KEY)
    check_step(blocked, "pick up the obstacle")
    with pytest.raises(ImpossibleError, match="no nearer"):
        check_step(blocked, KEY)
