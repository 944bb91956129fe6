"""Against a real Ollama server with a small model. `.ci/run` starts one."""

import json
import os

import pytest

from hybrid_jax.cli import main
from support import TINY

URL, MODEL = os.environ.get("TEST_OLLAMA_URL"), os.environ.get("TEST_OLLAMA_MODEL")

pytestmark = pytest.mark.skipif(
    not URL and not os.environ.get("CI"),
    reason="no server: set TEST_OLLAMA_URL and TEST_OLLAMA_MODEL",
)
both = pytest.mark.parametrize(("backend", "path"), [("ollama", ""), ("openai", "/v1")])


def options(backend, path, tmp_path, model=MODEL):
    assert URL, "CI has to start a server"
    return ["--llm", f"{backend}:{model}", "--url", URL + path, "--cache", str(tmp_path / "cache")]


@both
def test_precompute_then_train(backend, path, tmp_path, capsys):
    guide, run = str(tmp_path / "guide"), tmp_path / "run"
    command = ["precompute", "--env", TINY["env"], "--out", guide, "--plans", "fallback"]
    for _ in range(2):
        assert main(command + options(backend, path, tmp_path)) == 0
    first, second = capsys.readouterr().out.split("Guide for")[1:]
    assert "LLM calls: 0;" in second and "LLM calls: 0;" not in first

    recording = json.loads((tmp_path / "guide/guide.json").read_text())
    scores = [
        answer["value"] for row in recording["scores"]["by_subgoal"].values() for answer in row
    ]
    assert len(set(scores)) > 10  # probabilities, not parsed words
    assert not any(
        plan["attempts"][0]["malformed"] for plan in recording["plans"]
    )  # the schema held

    settings = [
        f"--{name.replace('_', '-')}={value}" for name, value in (TINY | {"steps": 30_000}).items()
    ]
    assert main(["train", "--guide", guide, "--out", str(run), *settings]) == 0
    summary = json.loads((run / "summary.json").read_text())
    assert summary["guide"]["llm"] == MODEL and summary["advances_per_episode"] > 0.5


@both
def test_a_missing_model(backend, path, tmp_path, capsys):
    command = ["precompute", "--env", TINY["env"], "--out", str(tmp_path / "guide")]
    assert main(command + options(backend, path, tmp_path, "absent")) == 2
    assert "model 'absent'" in capsys.readouterr().err


def test_audit_of_a_file(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("hybrid_jax.authoring.auditing.PLAN_TOKENS", 16)  # to fit the context
    task = {
        "id": 1,
        "task": "open the door",
        "state": "A key lies ahead.",
        "ground_truth": ["pick up the key"],
    }
    (tmp_path / "tasks.json").write_text(json.dumps({"tasks": [task]}))
    assert (
        main(
            [
                "audit",
                "--tasks",
                str(tmp_path / "tasks.json"),
                "--json",
                "--context=400",  # the model rambles for as long as there is room
                *options("ollama", "", tmp_path),
            ]
        )
        == 0
    )
    results = json.loads(capsys.readouterr().out)
    assert (
        results["tasks"] == 1
        and results["median_tokens"] > 0
        and results["can_be_carried_out"] is None
    )
