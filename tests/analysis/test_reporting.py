import shutil
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from markdown_it import MarkdownIt
from matplotlib.figure import Figure
from PIL import Image

import hybrid_jax
from hybrid_jax.analysis.histories import History, read_histories
from hybrid_jax.cli import main
from hybrid_jax.errors import InputError
from support import TINY, edit

pytestmark = pytest.mark.filterwarnings("ignore:in . of . seeds")
OTHER_TASK = "MiniGrid-DoorKey-6x6-v0"


def tables(markdown):
    """The rows of each table as a Markdown reader shows them, all of which must be plain text."""
    found, in_table = [], False
    for token in MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown):
        in_table = token.type == "table_open" or (in_table and token.type != "table_close")
        if token.type == "table_open":
            found.append([])
        elif token.type == "tr_open":
            found[-1].append([])
        elif token.type == "inline":
            assert all(child.type == "text" for child in token.children)
            if in_table:
                found[-1][-1].append("".join(child.content for child in token.children))
    return found


def methods(*runs, labels=None):
    return [history.method for history in read_histories(runs, labels)]


def with_object(role, name, fingerprint):
    return {"parts": [role], "objects": {role: {"name": name, "fingerprint": fingerprint}}}


def test_the_last_quarter_is_of_episodes_not_of_steps():
    rows = [{"episodes": n, "success": s} for n, s in [(70, 0.0), (20, 0.5), (0, None), (10, 1.0)]]
    assert History("", "", 0, rows).last_quarter("success") == pytest.approx((10 + 15 * 0.5) / 25)


def test_a_report_names_methods_by_what_differs(tmp_path):
    runs = [tmp_path / "idle", tmp_path / "learning"]
    settings = TINY | {"steps": 20_000, "seeds": 2, "eval_every": 4000, "quiet": True}
    for out, rate in zip(runs, (0, 0.003), strict=True):
        hybrid_jax.train(**settings, learning_rate=rate, out=out)
    results, differences = tables(hybrid_jax.report(runs, plot=tmp_path / "curves.png"))
    _, idle, learning = results
    assert idle[0] == "hybrid learning_rate=0.0" and idle[4] == "not reached" != learning[4]
    assert float(differences[1][2]) > 0.5
    assert Image.open(tmp_path / "curves.png").width > 400


def test_runs_with_different_scorers_get_a_row_each(tmp_path):
    scorers = [lambda *_: 0.0, lambda *_: 1.0]
    runs = [tmp_path / "low", tmp_path / "high"]
    for seed, (out, scorer) in enumerate(zip(runs, scorers, strict=True)):
        hybrid_jax.train(**TINY, seeds=2, seed=2 * seed, scorer=scorer, out=out, quiet=True)
    assert len(set(methods(*runs))) == 2


def test_random_scores_from_other_seeds_are_one_method(tmp_path):
    runs = [tmp_path / "first", tmp_path / "second"]
    for seed, out in enumerate(runs):
        hybrid_jax.train(**TINY, seeds=2, seed=2 * seed, scores="random", out=out, quiet=True)
    assert methods(*runs) == ["hybrid"] * 4


def test_python_objects_tell_methods_and_tasks_apart(made_up):
    nets = [("Small", "a"), ("Small", "a"), ("Small", "b"), ("Big", "c")]
    runs = [made_up(record=with_object("network", *net)) for net in nets]
    names = [f"hybrid network={name}" for name in ("Small#a", "Small#a", "Small#b", "Big")]
    assert methods(*runs, made_up()) == [*names, "hybrid"]
    runs = [made_up(env="custom:Room", record=with_object("env", "Room", mark)) for mark in "aab"]
    assert [history.task[-6:] for history in read_histories(runs)] == ["Room#a", "Room#a", "Room#b"]
    facts = [with_object("captioner", "Facts", mark) for mark in "ab"]  # each task needs its own
    runs = made_up(record=facts[0]), made_up(env=OTHER_TASK, record=facts[1])
    assert len(set(methods(*runs))) == 1


def test_objects_that_old_folders_do_not_describe_are_pooled_only_under_a_label(made_up):
    runs = [made_up(record={"parts": ["network"], "objects": {}}) for _ in range(2)]
    assert len(set(methods(*runs))) == 2
    assert methods(*runs, labels=["mine", "mine"]) == ["mine", "mine"]


def test_guides_differ_by_content_not_by_path(made_up):
    assert methods(made_up(guide="a copy"), made_up()) == ["hybrid", "hybrid"]
    copies = made_up(guide="here", first_score=0.1), made_up(guide="there", first_score=0.1)
    assert methods(*copies, made_up()) == ["hybrid guide=here", "hybrid guide=here", "hybrid"]
    assert len(set(methods(*copies, made_up(guide="here", first_score=0.2)))) == 2


def test_a_label_names_a_method_but_never_pools_two(made_up):
    assert methods(made_up(label="ours"), made_up(label="ours", scale=2)) == [
        "ours",
        "ours scale=2.0",
    ]
    for change in ({"method": "ppo"}, {"first_score": 0.1}, {"steps": 8192}):
        assert len(set(methods(made_up(label="ours"), made_up(label="ours", **change)))) == 2
    assert len(set(methods(made_up(), made_up(scale=2), made_up(label="hybrid scale=2.0")))) == 3


def test_names_stay_short_when_many_settings_differ(made_up):
    tuned = {"rollout": 32, "epochs": 3, "clip": 0.1, "entropy": 0.5, "value_weight": 0.7}
    runs = made_up(), made_up(method="ppo", **tuned), made_up(**tuned)
    assert methods(*runs) == ["hybrid", "ppo", "hybrid rollout=32 (+4 more)"]
    assert "value_weight=0.7" in hybrid_jax.report(runs)


def test_nothing_counts_twice(made_up, tmp_path):
    run = made_up()
    copy = shutil.copytree(run, tmp_path / "copy")
    for runs, labels in (([run, copy], None), ([run, copy / ".." / run.name], ["a", "b"])):
        with pytest.raises(InputError, match="more than one of these runs"):
            hybrid_jax.report(runs, labels=labels)


def test_a_wrong_path_is_named_with_its_cause(trained, tmp_path):
    with pytest.raises(InputError, match="not a run"):
        hybrid_jax.report([tmp_path])
    (tmp_path / "folder.png").mkdir()
    with pytest.raises(IsADirectoryError) as caught:
        hybrid_jax.report([trained], plot=tmp_path / "folder.png")
    assert caught.value.filename == str(tmp_path / "folder.png")


def test_sorted_metrics_are_refused(made_up):
    metrics = made_up([0.1, 0.9]) / "metrics.csv"
    header, *lines = metrics.read_text().splitlines(keepends=True)
    metrics.write_text("".join([header, *lines[::2], *lines[1::2]]))
    with pytest.raises(InputError, match="metrics.csv"):
        hybrid_jax.report([metrics.parent])


def test_a_history_that_lost_rows_gives_only_its_final_evaluation(made_up):
    run = made_up([1.0])
    edit(run / "summary.json", lambda s: s.update(warnings=["the run's history is incomplete"]))
    assert tables(hybrid_jax.report([run]))[0][1][2:5] == ["1.000", "1.000", "not measured"]
    assert tables(hybrid_jax.report([run], "last-quarter"))[0][1][2] == "not measured"


@pytest.mark.parametrize("lines", [None, 0, 1, 4, 8])
def test_a_run_that_lacks_its_last_rows_is_scored_by_its_summary(made_up, lines):
    metrics = made_up([0.2, 0.6]) / "metrics.csv"
    metrics.write_text("".join(metrics.read_text().splitlines(keepends=True)[:lines]))
    if lines is None:
        metrics.unlink()
    plot = metrics.with_name("curves.svg") if lines is None else None
    row = tables(hybrid_jax.report([metrics.parent, made_up(scale=2)], plot=plot))[0][1]
    assert row[2] == "0.400 (0.200 to 0.600)" and row[4] == "not measured"
    assert tables(hybrid_jax.report([metrics.parent], "last-quarter"))[0][1][2] == "not measured"


def test_budgets_go_by_the_steps_that_were_trained(made_up):
    def both(steps):
        return methods(made_up(steps=steps), made_up(steps=steps, method="ppo", rollout=32))

    assert both(4000) == ["hybrid steps=3584", "ppo steps=2048"]
    assert both(100_000) == ["hybrid", "ppo"]  # 99,840 and 98,304
    assert methods(made_up(steps=4100), made_up(steps=4096)) == ["hybrid", "hybrid"]


def test_spelling_out_a_default_makes_no_other_method(made_up):
    runs = made_up(), made_up(horizon=0.8, calibrate=True), made_up(horizon=1)
    assert methods(*runs) == ["hybrid", "hybrid", "hybrid horizon=1.0"]


def test_only_enough_seeds_get_an_interval(made_up):
    few = hybrid_jax.report([made_up([0.2, 0.4, 0.9])])
    assert "95%" not in few and tables(few)[0][1][2] == "0.500 (0.200 to 0.900)"
    many = hybrid_jax.report([made_up([0.5] * 8)])
    assert "95%" in many and tables(many)[0][1][2] == "0.500 [0.500, 0.500]"


def test_each_task_has_its_own_rows_before_those_of_all_tasks(made_up):
    runs = [made_up([0.1]), made_up([0.3], env=OTHER_TASK)]
    runs += [made_up([0.9], scale=2), made_up([0.2], scale=2, env=OTHER_TASK)]
    _, differences = tables(hybrid_jax.report(runs))
    assert [row[1:3] for row in differences[1:]] == [
        [TINY["env"], "0.800"],
        [OTHER_TASK, "-0.100"],
        ["all 2 tasks", "0.350"],
    ]


def test_tasks_without_success_are_judged_by_return(made_up, tmp_path):
    runs = [
        made_up([-1200], success=False, env="Swing"),
        made_up([-150], success=False, env="Swing", scale=2),
        made_up([2e-5], success=False, env="Faint"),
    ]
    results, differences = tables(hybrid_jax.report(runs, threshold=-200, plot=tmp_path / "a.svg"))
    assert [row[1:5] for row in results] == [
        ["Task", "Success", "Return", "Median steps to a return of -200"],
        ["Swing", "–", "-1200.000", "not reached"],
        ["Faint", "–", "2e-05", "1,000"],
        ["Swing", "–", "-150.000", "3,000"],
    ]
    assert differences[1][2:] == ["–", "1050.000", "1.000"]
    mixed, _ = tables(hybrid_jax.report([*runs, made_up([1.0])], window="last-quarter"))
    assert [row[4] for row in mixed[1:]] == ["–", "–", "4,000", "–"]


def test_outside_text_stays_text(made_up, tmp_path, monkeypatch):
    monkeypatch.setitem(matplotlib.rcParams, "svg.fonttype", "none")
    labels = ["_a_ $x^$ | *b*", "[a](b) <i> &amp; `c` ~~d~~ \\", "two\nlines \x1b[2J"]
    runs = [made_up(env="$\\bad$ | x", guide="[a](b)", first_score=0.1) for _ in labels]
    text = hybrid_jax.report(runs, labels=labels, plot=tmp_path / "curves.svg")
    shown = [*labels[:2], r"two\nlines \x1b[2J"]
    assert [row[:2] for row in tables(text)[0][1:]] == [[name, "$\\bad$ | x"] for name in shown]
    drawn = set(ElementTree.parse(tmp_path / "curves.svg").getroot().itertext())
    assert {*shown, "$\\bad$ | x"} <= drawn
    assert "://" not in hybrid_jax.report(runs[:1], labels=["http://a.b"]).replace("\\://", "")


def test_all_of_25_long_named_methods_are_drawn_and_told_apart(made_up, tmp_path, monkeypatch):
    saved, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda f, *a, **k: (saved.append(f), save(f, *a, **k)))
    labels = [f"method {i} " + "with a long name " * (i % 8) for i in range(25)]
    runs = [made_up([i / 25]) for i in range(25)]
    hybrid_jax.report(runs, labels=labels, plot=tmp_path / "curves.png")
    (legend,), lines = saved[0].legends, saved[0].axes[0].lines
    assert len({(x.get_color(), x.get_linestyle(), x.get_marker()) for x in lines}) == 25
    assert [text.get_text().split() for text in legend.get_texts()] == [x.split() for x in labels]
    pixels = np.asarray(Image.open(tmp_path / "curves.png").convert("L"))
    assert pixels[[0, -1]].min() == pixels[:, [0, -1]].min() == 255  # nothing runs off an edge


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--plot", "curves.xyz"], "image format"),
        (["--plot", "curves"], "image format"),
        (["--threshold", "90"], "up to 1"),
        (["--labels", "a", "b"], "one label for each"),
        (["--window", "last"], "last-quarter"),
        (["--format", "tex"], "latex"),
        (["--unit", "episode"], "episodes"),
        (["--width", "3"], "width is for a plot"),
    ],
)
def test_a_bad_option_is_refused(trained, capsys, options, cause):
    assert main(["report", str(trained), *options]) == 2
    assert cause in capsys.readouterr().err
