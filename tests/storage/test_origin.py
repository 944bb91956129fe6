"""A run's checkpoints, guide and results stay its own."""

import json
import shutil

import pytest

import hybrid_jax
from hybrid_jax.errors import InputError
from hybrid_jax.storage.checkpoints import Checkpoints
from hybrid_jax.storage.folder import RunFolder
from support import TINY

pytestmark = pytest.mark.filterwarnings("ignore:in . of . seeds")


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    hybrid_jax.train(**TINY, checkpoint_seconds=0, out=folder / "ours", quiet=True)
    with pytest.warns(UserWarning, match="'pick up the key'.* do not fall with distance"):
        hybrid_jax.train(
            **TINY, seed=1, scorer=lambda *_: 1, calibrate=True, out=folder / "other", quiet=True
        )
    return folder


@pytest.fixture
def run(runs, tmp_path):
    return shutil.copytree(runs / "ours", tmp_path / "moved")


def resume(run, **settings):
    return hybrid_jax.train(out=run, resume=True, quiet=True, **settings)


def results(run):
    return [(run / name).read_bytes() for name in ("metrics.csv", "summary.json")]


def test_scores_that_calibration_erases_are_listed_in_the_summary(runs):
    assert "calibration makes them flat" in RunFolder(runs / "other").summary["warnings"][0]
    assert "flat" not in str(RunFolder(runs / "ours").summary["warnings"])


@pytest.mark.parametrize(
    "part, cause",
    [("checkpoints", "another run.*seed"), (".", "another run"), ("guide", "not the guide")],
)
def test_parts_of_another_run_are_refused(part, cause, run, runs):
    shutil.copytree(runs / "other" / part, run / part, dirs_exist_ok=True)
    for use in (hybrid_jax.evaluate, resume):
        with pytest.raises(InputError, match=cause):
            use(run)


def test_a_new_label_a_later_setting_and_a_reformatted_guide_keep_the_tie(run):
    folder = RunFolder(run)
    folder.relabel("new")
    guide = run / "guide/guide.json"
    guide.write_text(json.dumps(json.loads(guide.read_text())), "utf-8-sig")
    folder.check_guide()
    assert folder.checkpoints.latest(folder.origin | {"a later setting": 1})[0] == 8


def test_two_archives_in_one_checkpoint_are_refused(tmp_path):
    for name, value in (("a", 1), ("b", 2)):
        Checkpoints(tmp_path / name).save(1, {"x": value})
    shutil.copytree(tmp_path / "b", tmp_path / "a", dirs_exist_ok=True)
    with pytest.raises(InputError, match="archives of 2 runs"):
        Checkpoints(tmp_path / "a").latest()


def test_a_finished_run_without_checkpoints_keeps_its_results(run):
    before = results(run)
    shutil.rmtree(run / "checkpoints")
    for use in (hybrid_jax.evaluate, resume):
        with pytest.raises(InputError, match="finished but has lost its checkpoints"):
            use(run)
    assert results(run) == before


@pytest.mark.filterwarnings("ignore:checkpoint .* is damaged")
def test_training_the_end_again_keeps_the_results_until_it_is_done(run):
    def crash(rows):
        assert results(run) == before
        raise KeyboardInterrupt

    (run / "metrics.csv").write_bytes((clean := results(run)[0]).replace(b"\n", b"\r\n"))
    before = results(run)
    next((run / "checkpoints/8").iterdir()).write_bytes(b"")
    with pytest.raises(KeyboardInterrupt):
        resume(run, callback=crash)
    assert results(run) == before
    resume(run)
    assert results(run)[0] == clean and RunFolder(run).last_checkpoint()[0] == 8


def test_a_default_may_be_spelled_out_on_resume(run):
    folder = RunFolder(run)
    folder.check_settings(folder.config.replace(horizon=0.8, calibrate=True))
    with pytest.raises(InputError, match="calibrate is False.*horizon is 1"):
        folder.check_settings(folder.config.replace(horizon=1, calibrate=False))


def test_a_folder_that_cannot_be_written_is_named(run):
    (run / ".lock").unlink(missing_ok=True)
    (run / ".lock").mkdir()  # permissions do not stop root
    with pytest.raises(InputError, match="cannot write in .*moved"), RunFolder(run).locked():
        pass
