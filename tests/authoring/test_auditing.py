import json

import pytest

import hybrid_jax
from hybrid_jax.authoring.auditing import coverage, extraneous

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
