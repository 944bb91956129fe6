"""Run folders that the released version wrote. tests/fixtures/runs-format-1 says how."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorstore

import hybrid_jax
from hybrid_jax.errors import InputError
from hybrid_jax.storage import format1
from hybrid_jax.storage.folder import RunFolder
from hybrid_jax.storage.metrics import read_rows

STORED = Path(__file__).parents[1] / "fixtures" / "runs-format-1"
EVALUATIONS = json.loads((STORED / "evaluations.json").read_text())
pytestmark = pytest.mark.filterwarnings("ignore:in . of . seeds")


def copy(name, tmp_path):
    return shutil.copytree(STORED / name, tmp_path / "old[1]" / name)


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", EVALUATIONS)
def test_it_evaluates_as_it_did_and_is_left_unchanged(name, tmp_path):
    run = copy(name, tmp_path)
    before, now, then = files(run), hybrid_jax.evaluate(run), dict(EVALUATIONS[name])
    assert now["lanes"] == then.pop("lanes")
    for key, value in then.items():
        assert now[key] == pytest.approx(value, abs=1e-4), key
    assert files(run) == before and RunFolder(run).record["objects"] == {}


def test_an_unfinished_run_ends_as_it_would_have(tmp_path):
    run = copy("unfinished", tmp_path)
    (tmp_path / "run.yaml").write_text("env: MiniGrid-DoorKey-5x5-v0\nhidden: [4]\n")
    result = hybrid_jax.train(tmp_path / "run.yaml", out=run, resume=True, quiet=True)
    never_stopped = read_rows(STORED / "brackets/metrics.csv")
    assert read_rows(run / "metrics.csv") == result.metrics
    for row, expected in zip(result.metrics, never_stopped, strict=True):
        assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-3)
    assert json.loads((run / "run.json").read_text())["format"] == 2
    assert hybrid_jax.evaluate(run)["return"] == result.summary["return"]


@pytest.mark.parametrize("name", ["swept", "ppo", "brackets"])
def test_a_finished_run_gives_its_result(name, tmp_path):
    result = hybrid_jax.train(out=copy(name, tmp_path), resume=True, quiet=True)
    assert result.summary == json.loads((STORED / name / "summary.json").read_text())
    assert len(result.metrics) == 8 * len(result.summary["lanes"])


def test_a_sweep_keeps_its_lanes_whatever_order_its_keys_are_given_in(tmp_path):
    run = copy("swept", tmp_path)
    (run / "summary.json").unlink()
    summary = hybrid_jax.train(
        out=run, resume=True, sweep="scale=1,2 learning_rate=0,0.004", quiet=True
    ).summary
    assert summary["lanes"] == EVALUATIONS["swept"]["lanes"]
    assert summary["return"] == pytest.approx(EVALUATIONS["swept"]["return"], abs=1e-4)


def test_arrays_can_be_renamed(monkeypatch):
    checkpoints = RunFolder(STORED / "ppo").checkpoints
    monkeypatch.setattr(format1, "RENAMED_ARRAYS", {})
    _, stored = checkpoints.latest()
    format1.RENAMED_ARRAYS.update({"state": "run", "state-trust": "faith", "sec": "no"})
    _, renamed = checkpoints.latest()
    np.testing.assert_array_equal(renamed["faith-best"], stored["state-trust-best"])
    assert {name.partition("-")[0] for name in renamed} == {"run", "faith", "seconds"}


def test_old_checkpoints_make_way_for_new_ones(tmp_path):
    checkpoints = RunFolder(copy("unfinished", tmp_path)).checkpoints
    for updates in (5, 6):
        checkpoints.save(updates, {"a": 1})
    assert sorted(path.name for path in checkpoints.folder.iterdir()) == ["5", "6"]


@pytest.mark.parametrize("pattern", ["_METADATA", "manifest.ocdbt", "ocdbt.process_0/d/*"])
def test_files_cut_short_count_as_damage(pattern, tmp_path):
    checkpoints = RunFolder(copy("ppo", tmp_path)).checkpoints
    for path in (checkpoints.folder / "8").glob(pattern):
        path.write_bytes(path.read_bytes()[:50])
    with pytest.warns(UserWarning, match="damaged"), pytest.raises(InputError, match="every"):
        checkpoints.latest()


def test_another_failure_is_not_called_damage(monkeypatch):
    def fail(*_, **__):
        raise ImportError("no driver")

    monkeypatch.setattr(tensorstore, "open", fail)
    with pytest.raises(ImportError, match="no driver"):
        RunFolder(STORED / "ppo").checkpoints.latest()


def test_a_new_label_leaves_a_finished_run_in_format_1(tmp_path):
    run = copy("ppo", tmp_path)
    before = json.loads((run / "run.json").read_text())
    hybrid_jax.train(out=run, resume=True, label="mine", quiet=True)
    assert json.loads((run / "run.json").read_text()) == before | {"label": "mine"}
    assert RunFolder(run).config.label == "mine"
