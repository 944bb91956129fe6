import numpy as np
import pytest
from PIL import Image

import hybrid_jax
from hybrid_jax.analysis.histories import History
from hybrid_jax.analysis.statistics import estimate
from support import TINY


def test_the_iqm_is_the_mean_of_the_middle_half():
    assert estimate([[0, 1, 2, 3], [4, 5, 6, 1000]]).value == 3.5


def test_the_bootstrap_resamples_within_tasks():
    """Seeds agree within each task, so only resampling across tasks could widen the interval."""
    assert tuple(estimate([np.zeros(4), np.ones(4)])) == (0.5, 0.5, 0.5)


def test_intervals_cover_the_true_difference_about_95_percent_of_the_time():
    rng = np.random.default_rng(0)
    _, low, high = estimate([rng.normal(1, 1, (100, 30))], [rng.normal(0, 1, (100, 30))])
    assert 0.88 <= np.mean((low < 1) & (high > 1)) < 1


def test_the_last_quarter_is_of_episodes_not_of_steps():
    rows = [{"episodes": n, "success": s} for n, s in [(70, 0.0), (20, 0.5), (0, None), (10, 1.0)]]
    assert History("", "", 0, rows).last_quarter("success") == pytest.approx((10 + 15 * 0.5) / 25)


@pytest.mark.filterwarnings("ignore:in . of . seeds")
def test_a_report_names_methods_by_what_differs(tmp_path):
    runs = [tmp_path / "idle", tmp_path / "learning"]
    for out, rate in zip(runs, (0, 0.003), strict=True):
        hybrid_jax.train(
            **TINY | {"steps": 20_000},
            seeds=2,
            learning_rate=rate,
            eval_every=4000,
            out=out,
            quiet=True,
        )
    lines = hybrid_jax.report(runs, plot=tmp_path / "curves.png").splitlines()
    idle, learning, difference = (line for line in lines if line.startswith("| hybrid"))
    assert "learning_rate=0.0 " in idle and "not reached" in idle and "not reached" not in learning
    assert float(difference.split("|")[3].split()[0]) > 0.5
    assert Image.open(tmp_path / "curves.png").width > 400
    with pytest.raises(ValueError, match="more than one of these runs"):
        hybrid_jax.report([runs[0], runs[0]])
