"""Reports as CSV and LaTeX, by episodes, and as figures for one column."""

import csv
import re

import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image

import hybrid_jax

pytestmark = pytest.mark.filterwarnings("ignore:in . of . seeds")


def test_a_csv_has_every_number_and_no_formula(made_up):
    runs = made_up([0.2, 0.6]), made_up([0.4, 1.0], scale=2)
    text = hybrid_jax.report(runs, labels=["=1+1", 'b, "c"'], format="csv", unit="episodes")
    found = {
        (row["method"], row["quantity"], row["seed"]): float(row["value"])
        for row in csv.DictReader(text.splitlines())
    }
    assert found["'=1+1", "success", ""] == 0.4 and found["'=1+1", "success of a seed", "1"] == 0.6
    assert found['b, "c"', "difference in return", ""] == pytest.approx(0.3)
    assert found['b, "c"', "probability of improvement", ""] == 0.75


def test_episodes_are_counted_up_to_the_evaluation_that_solves(made_up):
    text = hybrid_jax.report([made_up([1.0])], threshold=0.7, unit="episodes", format="csv")
    assert ",median episodes to 70%,,30,," in text


def test_latex_has_five_cells_in_a_row_whatever_the_names(made_up):
    runs = made_up([0.5] * 8), made_up([0.5] * 8, scale=2)
    text = hybrid_jax.report(runs, labels=["[a] & b_1 100%", r"\input{x} $#"], format="latex")
    rows = [line for line in text.splitlines() if line.endswith(r" \\")]
    assert [len(re.split(r"(?<!\\)&", row)) for row in rows] == [5] * 5
    assert rows[1].startswith(r"{[}a{]} \& b\_1 100\% &")
    assert rows[2].startswith(r"\textbackslash{}input\{x\} \$\# &")


@pytest.mark.parametrize("tasks", [1, 3])
def test_a_figure_for_one_column_has_that_width_and_legible_text(
    made_up, tmp_path, monkeypatch, tasks
):
    saved, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda f, *a, **k: (saved.append(f), save(f, *a, **k)))
    names = "PPO", "with a guide from a model that has a rather long name", "no warm-up"
    envs = [f"MiniGrid-BlockedUnlockPickup{i}-v0" for i in range(tasks)]
    runs = [made_up([0.2, 0.9], env=env, label=name) for env in envs for name in names]
    hybrid_jax.report(runs, plot=tmp_path / "curves.png", width=3.25)
    image = Image.open(tmp_path / "curves.png").convert("L")
    assert image.width == 3.25 * 300
    for edge in (0, 0, 1, image.height), (image.width - 1, 0, image.width, image.height):
        assert image.crop(edge).getextrema() == (255, 255)
    assert min(text.get_fontsize() for text in saved[0].findobj(Text) if text.get_text()) >= 8
    assert all(
        axes.get_position().height * saved[0].get_figheight() > 0.7 for axes in saved[0].axes
    )
