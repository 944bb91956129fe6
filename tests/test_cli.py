import os
import subprocess
import sys
import types
import warnings

import pytest

import hybrid_jax
from hybrid_jax.cli import main


@pytest.fixture(autouse=True)
def _keep_the_format_of_warnings(monkeypatch):
    monkeypatch.setattr(warnings, "formatwarning", warnings.formatwarning)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["report", "run", "--threshold", "nan"], "finite number"),
        (["audit", "--llm", "ollama:x", "--timeout", "inf"], "--timeout"),
        (["audit", "--llm", "ollama:x", "--timeout", "1e300"], "from 0.001 to"),
        (["audit", "--llm", "ollama:x", "--workers", "2.5"], "whole number"),
        (["evaluate", "run", "--episodes", "9" * 5000], "whole number"),
        (["evaluate", "~nobody-has-this-name/run"], "nobody-has-this-name"),
        (["train", "--out", ""], "path is empty"),
        (["train", "--gamma", "nan"], "gamma"),
        (["train", "no\nsuch\x1b[2J.yaml"], r"no\nsuch\x1b[2J.yaml"),
        (["train", "--" + "x" * 10**6], "unknown option"),
        (["x" * 10**6], "invalid choice"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_a_mistake_gets_one_plain_line(capsys, arguments, cause):
    assert main(arguments) == 2
    line = capsys.readouterr().err.removesuffix("\n")
    assert cause in line and line.isprintable() and len(line) < 1100


def test_outside_text_is_escaped_and_a_task_needs_no_success(capsys, monkeypatch):
    summary = {
        "env": "Swing\x1b[2J",
        "steps": 10,
        "steps_per_second": 1,
        "lanes": [{"seed": 0}],
        "success": None,
        "return": [-1234.4],
        "length": [200],
        "guide": {"llm": "a\nb", "plans": "llm", "scores": "llm"},
        "advances_per_episode": 0,
        "oracle": None,
    }
    result = types.SimpleNamespace(summary=summary)
    monkeypatch.setitem(vars(hybrid_jax), "train", lambda *_, **__: result)
    assert main(["train", "--out", "a\rb"]) == 0
    printed = capsys.readouterr().out
    assert "seed 0: return -1234, 200.0 steps" in printed
    assert all(text in printed for text in (r"Swing\x1b[2J", r"(a\nb)", r"Saved in a\rb"))
    assert warnings.formatwarning("a\x1b\nb", UserWarning, "", 0) == "warning: a\\x1b\\nb\n"


def test_a_closed_pipe_ends_the_command_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "hybrid_jax", "--help"]
    environment = os.environ | {"PYTHONUNBUFFERED": ""}
    ended = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, env=environment)
    os.close(writing)
    assert (ended.returncode, ended.stderr) == (141, b"")
