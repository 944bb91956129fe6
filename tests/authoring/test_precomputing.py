import json
import subprocess
import sys
import time

import numpy as np
import pytest

import hybrid_jax
from hybrid_jax.authoring.recording import SHIPPED, shipped_recording
from hybrid_jax.authoring.vetting import erased_scores
from hybrid_jax.errors import InputError, LLMError
from hybrid_jax.language.llm import Reply
from support import TINY

ENV = "MiniGrid-DoorKey-5x5-v0"
KEY, UNLOCK, GOAL = "pick up the key", "unlock the door", "go to the goal"


class Mock:
    """A scripted stand-in for a model, through the protocol that users implement."""

    identity = {"model": "mock"}

    def __init__(self, plan=None, score=lambda text: "0.5"):
        self.plan, self.score = plan or self.corrects_itself, score

    @staticmethod
    def corrects_itself(request):
        workable = [step for step in (KEY, UNLOCK, GOAL) if step in request.choices]
        return json.dumps(workable if len(request.messages) > 1 else workable[::-1])

    def ask(self, request):
        return Reply(
            self.score(request.messages[0][1]) if request.probabilities else self.plan(request)
        )


@pytest.fixture
def record(tmp_path):
    def record(llm, env=ENV, out="guide", **options):
        return hybrid_jax.precompute(
            env, llm, tmp_path / out, cache=tmp_path / "cache", quiet=True, **options
        )

    return record


def test_a_rejected_plan_is_asked_for_again_with_the_reason(record):
    asked = []
    vetting = record(Mock(lambda request: asked.append(request) or Mock.corrects_itself(request)))
    assert any("must unlock the door first" in request.messages[-1][1] for request in asked)
    for trigger in ("periodic", "failure"):
        longest = max(
            (p for p in vetting.recording.plans if p.trigger == trigger), key=lambda p: len(p.steps)
        )
        assert (longest.steps, longest.source, len(longest.attempts)) == (
            [KEY, UNLOCK, GOAL],
            "llm",
            2,
        )


def test_plans_that_never_work_fail_or_are_labelled_scripted(record):
    stubborn = Mock(lambda request: json.dumps([GOAL]))
    with pytest.raises(LLMError, match="no workable plan, and no next step in 7 attempts"):
        record(stubborn)
    with pytest.raises(LLMError, match="no workable plan in 4 attempts for.*must unlock the door"):
        record(stubborn, free_text=True, embedder=embedder)
    assert record(stubborn, plans="fallback").recording.sources["plans"] == "llm and scripted"


def test_calls_do_not_depend_on_size_and_are_made_once(record):
    assert 0 < record(Mock()).calls <= 500
    assert record(Mock()).calls == 0
    assert record(Mock(), "MiniGrid-DoorKey-16x16-v0").calls == 0


def test_malformed_replies_are_counted_and_stored_as_no_score(record):
    vetting = record(Mock(score=lambda text: "70" if "some way" in text else "no"))
    assert vetting.malformed == 3 and "Malformed replies: 3 of" in str(vetting)
    assert [a.value for a in vetting.recording.scores.by_subgoal[KEY]].count(None) == 1


def test_a_model_that_gives_no_scores_is_refused(record):
    with pytest.raises(LLMError, match="8 of 8 scores .* malformed, such as 'Hmm'"):
        record(Mock(score=lambda text: "Hmm"))


def test_prompts_from_a_file_may_ask_as_the_papers_do(record, tmp_path):
    prompts = tmp_path / "prompts.yaml"
    prompts.write_text(
        "score: 'Rate {subgoal} in {state} like {\"a\": 1}'\n"
        "done: 'DONE or CONTINUE? {subgoal} {state}'"
    )
    vetting = record(
        Mock(score=lambda text: "3/4" if text.startswith("Rate") else "NOT DONE"), prompts=prompts
    )
    assert {a.value for a in vetting.recording.scores.by_subgoal[KEY]} == {0.75}
    assert vetting.done_agreement == pytest.approx(2 / 3) and vetting.malformed == 0
    prompts.write_text("score: '{subgaol} {state}'")
    with pytest.raises(InputError, match="'subgaol'; did you mean 'subgoal'"):
        record(Mock(), prompts=prompts)


def test_a_different_guide_is_not_overwritten(record):
    record(Mock())
    with pytest.raises(InputError, match="holds a different guide"):
        record(Mock(), plans="scripted")


def test_a_guide_for_another_task_is_refused(record, tmp_path):
    record(Mock())
    with pytest.raises(InputError, match="made for DoorKey, not Empty"):
        hybrid_jax.train(**TINY | {"env": "MiniGrid-Empty-5x5-v0"}, guide=tmp_path / "guide")


def embedder(texts):
    return np.random.default_rng(0).normal(size=(len(texts), 32))


def test_free_text_is_grounded_and_keeping_the_rest_stalls_the_pointer(record, tmp_path):
    def wordy(request):
        state = request.messages[0][1].rpartition("State:")[2]
        steps = [
            "Turn left",
            "Grab the key" * ("floor" in state),
            "Open the door" * ("locked" in state),
        ]
        return "\n".join([*steps, "Reach the goal"])

    vetting = record(Mock(wordy), free_text=True, embedder=embedder)
    assert ["Grab the key", "Open the door", "Reach the goal"] in [
        p.steps for p in vetting.recording.plans
    ]
    assert "could not be grounded\n  'Turn left'" in str(vetting)
    record(Mock(wordy), out="kept", free_text=True, keep_ungrounded=True, embedder=embedder)
    with pytest.warns(UserWarning, match="pointer stalled|nearly every subgoal|flat"):
        summary = hybrid_jax.train(
            **TINY, guide=tmp_path / "kept", period=50, budget=25, quiet=True
        ).summary
    assert summary["advances_per_episode"] == 0 and "pointer stalled" in summary["warnings"][1]


def test_a_step_that_is_left_out_can_still_spoil_a_plan(record):
    careless = Mock(lambda request: f"{KEY}\nDrop the key\n{UNLOCK}\n{GOAL}")
    vetting = record(careless, free_text=True, plans="fallback", embedder=embedder)
    plan = next(p for p in vetting.recording.plans if "on the floor" in p.state)
    assert plan.source == "scripted" and "must pick up the key" in plan.attempts[0].rejected


def test_max_tokens_lengthens_plans_and_reasoning_is_neither_echoed_nor_stored_whole(record):
    asked = []

    def thinks(request):
        asked.append(request)
        return f"<think>{'hm ' * 20_000}</think>{Mock.corrects_itself(request)}"

    vetting = record(Mock(thinks), max_tokens=1000)
    assert {request.max_tokens for request in asked} == {1000}
    assert not any("hm" in text for request in asked for _, text in request.messages)
    assert vetting.recording.sources["plans"] == "llm" and len(vetting.recording.to_json()) < 70_000


def test_free_text_needs_the_embeddings_extra_before_any_call_or_not_at_all(record, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    asked = []
    wordy = Mock(lambda request: asked.append(request) or "Reach the goal")
    with pytest.raises(InputError, match="install the `embeddings` extra"):
        record(wordy, free_text=True, plans="fallback")
    with pytest.raises(InputError, match="the embedder returned an array of shape"):
        record(wordy, free_text=True, embedder=len)
    assert not asked
    for options in ({"env": "MiniGrid-Empty-5x5-v0"}, {"out": "other", "embedding_size": 0}):
        vetting = record(wordy, free_text=True, plans="fallback", **options)
        assert vetting.recording.embedder == "one-hot"


def test_other_embeddings_make_a_different_guide(record):
    for _ in range(2):
        record(Mock(), embedder=lambda texts: embedder(texts))
    with pytest.raises(InputError, match="holds a different guide"):
        record(Mock(), embedder=lambda texts: -embedder(texts))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("score: '{state}" + "x" * 200_000 + "'", "shorten it to 200,000"),
        ("score: [a, b]", "must be text that holds"),
        ('score: "{state} \\ud800"', "half of a character"),
        ('"\\e[2J": x', "unknown prompt"),
    ],
    ids=["long", "list", "surrogate", "escape code"],
)
def test_a_bad_prompt_file_gets_one_line(record, tmp_path, text, message):
    (tmp_path / "prompts.yaml").write_text(text)
    with pytest.raises(InputError, match=f"prompts.yaml: .*{message}") as caught:
        record(Mock(), prompts=tmp_path / "prompts.yaml")
    assert str(caught.value).isprintable()


def test_a_killed_precompute_loses_no_answer_and_two_may_run_at_once(server, tmp_path):
    cache = tmp_path / "cache"

    def start():
        options = [
            "--llm",
            "ollama:mock",
            "--url",
            server.url,
            "--plans",
            "scripted",
            "--workers",
            "1",
        ]
        command = [
            "precompute",
            "--env",
            ENV,
            "--cache",
            cache,
            "--out",
            tmp_path / "guide",
            *options,
        ]
        return subprocess.Popen(
            [sys.executable, "-m", "hybrid_jax", *command], stdout=subprocess.DEVNULL
        )

    server.delay = 0.05
    killed = start()
    while len(server.received) < 10 and killed.poll() is None:
        time.sleep(0.01)
    killed.kill()
    killed.wait()
    answered = [body["messages"] for _, _, body in server.received[:9]]
    server.received.clear()
    assert [process.wait() for process in [start(), start()]] == [0, 0]
    assert server.received and not any(
        body["messages"] in answered for _, _, body in server.received
    )
    assert [json.loads(path.read_text())["reply"]["text"] for path in cache.glob("*.json")] == [
        "yes"
    ] * 33


@pytest.mark.parametrize("score", [lambda _: "Yes", lambda text: "yes" if "far" in text else "no"])
def test_scores_that_calibration_would_erase_are_named(record, score):
    last_warning = str(record(Mock(score=score))).partition("Warning: ")[2]
    assert all(repr(name) in last_warning for name in (KEY, UNLOCK, GOAL))


def test_no_shipped_guide_has_scores_that_calibration_erases():
    guides = [shipped_recording(path.stem) for path in SHIPPED.glob("*.json")]
    assert guides and not any(erased_scores(guide, True) for guide in guides)


def test_a_malformed_done_flag_agrees_with_nothing(record):
    assert record(Mock(score=lambda text: "Hm" if "already" in text else "no")).done_agreement == 0


def test_what_would_have_no_effect_is_refused(record, tmp_path):
    with pytest.raises(InputError, match="leave out --free-text"):
        record(Mock(), plans="scripted", free_text=True)
    (tmp_path / "prompts.yaml").write_text("score: Rate {state} for step #1, {subgoal}")
    with pytest.raises(InputError, match="must hold {subgoal}.*#"):
        record(Mock(), prompts=tmp_path / "prompts.yaml")
