import contextlib
import json
import resource
import shutil
import signal
import subprocess
import sys
import time

import jax
import numpy as np
import pytest

import hybrid_jax
from hybrid_jax.errors import InputError, TrainingError
from hybrid_jax.storage.folder import RunFolder
from hybrid_jax.training.runner import Runner
from support import TINY

SETTINGS = TINY | {"steps": 40_000, "eval_every": 9_000}
pytestmark = pytest.mark.filterwarnings("ignore:in . of . seeds")


def contents(out):
    _, arrays = RunFolder(out).checkpoints.latest()
    del arrays["seconds"]
    return arrays, (out / "metrics.csv").read_text()


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    out = tmp_path_factory.mktemp("whole")
    hybrid_jax.train(**SETTINGS, out=out, quiet=True)
    return out


def assert_resumes_exactly(out, uninterrupted):
    assert not (out / "summary.json").exists()
    hybrid_jax.train(out=out, resume=True, checkpoint_seconds=30, quiet=True)
    (ours, our_metrics), (theirs, their_metrics) = contents(out), contents(uninterrupted)
    jax.tree.map(np.testing.assert_array_equal, ours, theirs)
    assert our_metrics == their_metrics


def stop_at(step, action):
    return lambda rows: action() if rows[0]["step"] >= step else None


def interrupted(out, **settings):
    ctrl_c = stop_at(3000, lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        hybrid_jax.train(**SETTINGS | settings, out=out, callback=ctrl_c, quiet=True)


def test_sigkill_at_several_moments(tmp_path, uninterrupted):
    options = [f"--{name.replace('_', '-')}={value}" for name, value in SETTINGS.items()]
    command = [
        sys.executable,
        "-m",
        "hybrid_jax",
        "train",
        "--resume",
        "--checkpoint-seconds=0",
        "--out",
        tmp_path,
    ]
    for moment in ("run.json", "checkpoints/3", "checkpoints/.*draft"):  # the last is in a save
        process = subprocess.Popen([*command, *options], stderr=subprocess.DEVNULL)
        while not any(tmp_path.glob(moment)):
            assert process.poll() is None
            time.sleep(0.0002)
        process.kill()
        process.wait()
    assert_resumes_exactly(tmp_path, uninterrupted)


def test_ctrl_c_saves_first_and_the_folder_can_move(tmp_path, uninterrupted):
    interrupted(tmp_path / "here")
    assert hybrid_jax.evaluate(tmp_path / "here")["steps"] >= 3000
    assert_resumes_exactly(shutil.move(tmp_path / "here", tmp_path / "là bas[1]"), uninterrupted)


def truncate(checkpoint):
    largest = max(
        (path for path in checkpoint.rglob("*") if path.is_file()),
        key=lambda path: path.stat().st_size,
    )
    largest.write_bytes(largest.read_bytes()[:1000])


def test_a_truncated_checkpoint_falls_back_to_the_one_before(tmp_path, uninterrupted):
    interrupted(tmp_path, checkpoint_seconds=0)
    truncate(max((tmp_path / "checkpoints").iterdir(), key=lambda path: int(path.name)))
    with pytest.warns(UserWarning, match="is damaged"):
        assert_resumes_exactly(tmp_path, uninterrupted)
    for checkpoint in (tmp_path / "checkpoints").iterdir():
        truncate(checkpoint)
    with pytest.warns(UserWarning), pytest.raises(InputError, match="every checkpoint"):
        hybrid_jax.train(out=tmp_path, resume=True, quiet=True)


def test_a_failed_write_is_named_and_loses_no_checkpoint(tmp_path, uninterrupted):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    fill_the_disk = stop_at(
        3000, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    )
    try:
        with pytest.raises(TrainingError, match="cannot write a checkpoint.*File too large"):
            hybrid_jax.train(
                **SETTINGS, out=tmp_path, callback=fill_the_disk, checkpoint_seconds=0, quiet=True
            )
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert_resumes_exactly(tmp_path, uninterrupted)


def test_a_run_is_neither_overwritten_nor_resumed_under_other_settings(uninterrupted, tmp_path):
    with pytest.raises(InputError, match="holds a run; add --resume"):
        hybrid_jax.train(**SETTINGS, out=uninterrupted)
    with pytest.raises(InputError, match="gamma is 0.9 but was 0.99"):
        hybrid_jax.train(out=uninterrupted, resume=True, gamma=0.9)
    with pytest.raises(InputError, match="no run to resume"):
        hybrid_jax.train(out=tmp_path, resume=True)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="not an empty folder"):
        hybrid_jax.train(**SETTINGS, out=tmp_path)


def test_resuming_a_finished_run_gives_its_result_and_changes_nothing(tmp_path):
    first = hybrid_jax.train(**TINY, out=tmp_path, quiet=True)
    written = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    again = hybrid_jax.train(out=tmp_path, resume=True, quiet=True)
    assert again.summary == first.summary and again.metrics == first.metrics
    jax.tree.map(np.testing.assert_array_equal, again.params, first.params)
    assert written == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}


def stopped_halfway(out, **settings):
    ctrl_c = stop_at(2048, lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        hybrid_jax.train(**TINY | settings, out=out, callback=ctrl_c, quiet=True)


@pytest.mark.parametrize(
    "settings, again",
    [
        ({"method": "ppo", "seeds": 2, "rollout": 8}, {}),
        ({"oracle": "mlp", "seeds": 2}, {}),
        ({"sweep": "learning_rate=0,0.004 scale=1"}, {"sweep": "scale=1 learning_rate=0,0.004"}),
    ],
    ids=["ppo", "mlp", "sweep"],
)
def test_other_kinds_of_run_go_on_from_halfway(settings, again, tmp_path):
    def copy_halfway(rows):  # the last checkpoint is then that of step 2048
        if rows[0]["step"] == 2560:
            shutil.copytree(tmp_path / "whole", tmp_path / "run[1]")

    settings = TINY | settings | {"out": tmp_path / "whole", "checkpoint_seconds": 0}
    whole, trained = hybrid_jax.train(**settings, callback=copy_halfway, quiet=True), []
    resumed = hybrid_jax.train(
        out=tmp_path / "run[1]", resume=True, callback=trained.extend, quiet=True, **again
    )
    assert {row["step"] for row in trained} == {2560, 3072, 3584, 4096}
    assert resumed.metrics == whole.metrics
    assert str(resumed.summary["lanes"]) == str(whole.summary["lanes"])
    jax.tree.map(np.testing.assert_array_equal, resumed.params, whole.params)


def test_of_two_runs_that_start_on_one_folder_the_later_is_refused(tmp_path, monkeypatch):
    compile_programs = Runner.compile

    def let_another_run_in(runner):
        monkeypatch.undo()
        stopped_halfway(tmp_path, gamma=0.9)
        compile_programs(runner)

    monkeypatch.setattr(Runner, "compile", let_another_run_in)
    with pytest.raises(InputError, match="another process has started"):
        hybrid_jax.train(**TINY, out=tmp_path, resume=True, quiet=True)
    folder = RunFolder(tmp_path)
    assert folder.config.gamma == 0.9 and folder.checkpoints.newest_first() == [4]
    with folder.locked(), pytest.raises(InputError, match="another process is training"):
        hybrid_jax.train(out=tmp_path, resume=True, quiet=True)


def test_lost_metrics_and_a_lost_guide_are_said(tmp_path):
    stopped_halfway(tmp_path)
    (tmp_path / "metrics.csv").unlink()
    for _ in ("unfinished", "finished"):
        with pytest.warns(UserWarning, match="lost 4 stretches between steps 512 and 2048"):
            summary = hybrid_jax.train(out=tmp_path, resume=True, quiet=True).summary
        assert "history is incomplete" in summary["warnings"][0]
    shutil.rmtree(tmp_path / "guide")
    with pytest.raises(InputError, match="has lost guide/guide.json"):
        hybrid_jax.evaluate(tmp_path)


def test_a_resume_may_change_the_label_but_not_the_scorer(tmp_path):
    stopped_halfway(tmp_path, label="first", scorer=lambda subgoal, caption: 0.5)
    record = json.loads((tmp_path / "run.json").read_text())
    assert record["objects"]["scorer"]["name"] == "lambda"
    with pytest.raises(InputError, match="this scorer .* has other code or settings"):
        hybrid_jax.train(out=tmp_path, resume=True, scorer=lambda subgoal, caption: 0.25)
    for label, objects in (("second", {"scorer": lambda subgoal, caption: 0.5}), ("third", {})):
        hybrid_jax.train(out=tmp_path, resume=True, label=label, quiet=True, **objects)
        assert RunFolder(tmp_path).config.label == label
    shutil.rmtree(tmp_path / "guide")
    shutil.rmtree(tmp_path / "checkpoints")
    with pytest.raises(InputError, match="trained with scorer="):  # to make the guide again
        hybrid_jax.train(out=tmp_path, resume=True)


@contextlib.contextmanager
def handled(number, handler):
    """Yields a callback that sends the signal halfway through a `TINY` run."""
    before = signal.signal(number, handler)
    try:
        yield lambda rows: rows[0]["step"] == 2048 and signal.raise_signal(number)
        assert signal.getsignal(number) == handler
    finally:
        signal.signal(number, before)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_callers_signal_handler_decides_what_happens(number, tmp_path):
    def train(name, send):
        return hybrid_jax.train(**TINY, out=tmp_path / name, callback=send, quiet=True)

    def saved(name):
        return RunFolder(tmp_path / name).checkpoints.newest_first()

    with handled(number, signal.SIG_IGN) as send:
        assert train("ignored", send).summary["steps"] == 4096 and saved("ignored") == [8]
    notes = []
    with handled(number, lambda *_: notes.append(saved("noted"))) as send:
        assert train("noted", send).summary["steps"] == 4096 and notes == [[4]]
    with handled(number, lambda *_: sys.exit(3)) as send, pytest.raises(SystemExit, match="3"):
        train("raised", send)
    assert saved("raised") == [4]
