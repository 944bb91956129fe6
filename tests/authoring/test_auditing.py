import json

import pytest

import hybrid_jax
from hybrid_jax.authoring.auditing import coverage, extraneous
from hybrid_jax.language.llm import Reply

TRUTH = ["pick up the key", "unlock the door", "go to the goal"]


def test_coverage_counts_matches_in_order():
    assert (
        coverage(TRUTH, ["Pick up the yellow key.", "Turn left", "Open the door", "Reach the goal"])
        == 1
    )
    assert coverage(TRUTH, ["Reach the goal", "Get the key", "Open the door"]) == pytest.approx(
        2 / 3
    )
    assert extraneous(TRUTH, ["Turn left", "Get the key", "Face the wall"]) == 2


def test_word_salad_covers_the_truth_but_cannot_be_carried_out(server, tmp_path):
    server.reply = lambda messages: "key door doors goal target obstacle box\n" * 12
    results = hybrid_jax.audit(hybrid_jax.connect("ollama:mock", server.url), cache=tmp_path)
    assert (
        results["tasks"] >= 20
        and results["mean_coverage"] > 0.7
        and results["can_be_carried_out"] == 0
    )


def test_a_task_file_names_what_it_lacks(tmp_path):
    (tmp_path / "tasks.json").write_text(
        json.dumps({"tasks": [{"task": "a", "state": "b"}]}), "utf-8-sig"
    )
    with pytest.raises(ValueError, match="tasks.0.ground_truth: Field required"):
        hybrid_jax.audit("ollama:mock", tmp_path / "tasks.json")


class Scripted:
    """Gives one plan where the key is on the floor and the task is the goal, and no other."""

    def __init__(self, plan):
        self.plan, self.identity = plan, {"model": "scripted", "plan": plan}

    def ask(self, request):
        asked = "go to the goal\nState: The door is locked. The key is on the floor."
        return Reply("\n".join(self.plan) if asked in request.messages[0][1] else "wait")


def test_the_audit_sees_a_key_that_is_put_down(tmp_path):
    def audit(*plan):
        return hybrid_jax.audit(Scripted(plan), cache=tmp_path, quiet=True)

    key, unlock, goal = TRUTH
    assert audit(key, "put down the key", unlock, goal)["can_be_carried_out"] == 0
    long = audit(*["Turn left"] * 10, key, unlock, goal)
    assert long["can_be_carried_out"] == 1 / long["tasks"] and long["plans_cut_to_12_steps"] == 1


def test_a_negated_step_gets_no_credit():
    assert not coverage(
        TRUTH, ["Do not pick up the key", "Never unlock the door", "Don’t go to the goal"]
    )
    assert coverage(["go to the goal"], ["Go to the goal, not the lava"]) == 1
    assert coverage(["avoid the lava"], ["Do not step on lava"]) == 1


def test_a_refusal_is_no_plan_and_uncounted_tokens_are_no_figure(tmp_path):
    class Refusing:
        identity = {"model": "scripted refusal"}

        def ask(self, request):
            return Reply("I'm sorry, but I can't help with that.")

    results = hybrid_jax.audit(Refusing(), cache=tmp_path, quiet=True)
    assert results["parse_rate"] == 0 and results["median_tokens"] is None


def test_prompts_that_the_audit_would_not_use_are_refused(tmp_path):
    (tmp_path / "prompts.yaml").write_text("score: '{subgoal} {state}'")
    with pytest.raises(ValueError, match="has no plan prompt"):
        hybrid_jax.audit(Scripted([]), prompts=tmp_path / "prompts.yaml")
