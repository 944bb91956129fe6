import subprocess
import sys
from pathlib import Path

import pytest

from hybrid_jax.assembly import configure
from hybrid_jax.cli import main
from hybrid_jax.config import Config
from hybrid_jax.defaults import PLAIN_PPO_ON_A_GRID
from hybrid_jax.training.lanes import lanes_of


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_type_and_save_it(tmp_path, encoding):
    lines = [
        "# café",
        "steps: 1e6   # a million",
        "layouts: 10_000",
        "learning_rate: 3e-4",
        "shaping: off",
        "anneal: No",
        "horizon:",
        "hidden: [32, 32]",
        "guide: mes guides/clé à molette",
        "sweep: {scale: [1, 2.5]}",
    ]
    path = tmp_path / "ma config é.yaml"
    path.write_bytes("\r\n".join(lines).encode(encoding))
    expected = {
        "steps": 10**6,
        "layouts": 10**4,
        "learning_rate": 0.0003,
        "shaping": "off",
        "anneal": False,
    }
    expected |= {"horizon": None, "hidden": (32, 32), "guide": "mes guides/clé à molette"}
    config = Config.load(path)
    assert {name: getattr(config, name) for name in expected} == expected
    assert config.sweep == {"scale": (1, 2.5)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seeds: 1\nseeds: 2", "line 2: 'seeds' is set twice"),
        ("learning_rat: 1", "'learning_rat'; did you mean 'learning_rate'"),
        ("method: hybird", "did you mean 'hybrid'"),
        ("gamma: 1.5", "gamma must be a number from 0 to 0.99999, not 1.5; try 0.99999"),
        ("gamma: 0,99", "gamma must be a number, written like"),
        ("seeds: 2.5", "whole number"),
        ("steps: nan", "steps must be a number"),
        ("minibatches: 7", "try 8"),
        ("sweep: {envs: [1]}", "setting to sweep 'envs'"),
        ('sweep: {scale: "0,5"}', "whether a comma parts two numbers"),
        ("sweep: learning_rate=0,004", "decimal points"),
        ("sweep: {scale: [1, 1]}", "each value once"),
        ("sweep: {gamma: [2]}", "gamma must be a number from 0"),
        ("hidden: [64, 0]", "whole numbers from 1"),
        ("anneal: maybe", "value of anneal 'maybe'"),
        ("eval_every: 10.000", "no mark between the thousands"),
        ("shaping: none", "choose from invariant, paper, bonus, off"),
        ("method: ppo\nguide: nowhere", "plain PPO has no use for guide"),
        ("method: ppo\nsweep: {scale: [1, 2]}", "plain PPO has no use for scale"),
        ("shaping: off\nscale: 3", "has no use for scale"),
        ("horizon: 1\nsweep: {warmup: [0.1, 0.9]}", "has no use for warmup"),
        ("env: [a]", "env must be text"),
        ("env: MiniGrid-DoorKey-7x7-v0", "did you mean 'MiniGrid-DoorKey-"),
        ("- a", "key: value"),
        ("", "key: value"),
        ("a: [", "line 1"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_folder(tmp_path, capsys, text, message):
    (tmp_path / "bad.yaml").write_text(text)
    assert main(["train", str(tmp_path / "bad.yaml"), "--out", str(tmp_path / "run")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and not (tmp_path / "run").exists()


def test_a_misspelt_option_names_the_nearest(capsys):
    assert main(["train", "--step", "5"]) == 2
    assert "did you mean '--steps'" in capsys.readouterr().err


def test_every_config_in_the_repository_loads():
    found = (Path(__file__).parents[1] / "configs").rglob("*.yaml")
    paths = [path for path in found if path.name != "prompts.yaml"]
    assert len({repr(Config.load(path)) for path in paths}) == len(paths) > 10


@pytest.mark.parametrize("arguments", [["--help"], ["train", "--help"], ["train", "--gamma", "2"]])
def test_help_and_mistakes_import_neither_jax_nor_navix(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "hybrid_jax", *arguments]
    imported = {
        line.split()[-1]
        for line in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    }
    assert "hybrid_jax.cli" in imported and not imported & {"jax", "navix"}


def test_lanes_do_not_depend_on_the_order_of_a_sweeps_keys():
    orders = "scale=1,2 learning_rate=0,0.004", "learning_rate=0,0.004 scale=1,2"
    first, second = (lanes_of(configure(None, {"sweep": sweep})[0]) for sweep in orders)
    assert [list(lane.items()) for lane in first] == [list(lane.items()) for lane in second]


def test_each_method_has_its_own_defaults_for_what_is_not_set():
    plain, _ = configure(Config(epochs=1), {"method": "ppo"})
    assert (plain.rollout, plain.shared, plain.epochs) == (32, False, 1)
    guided, _ = configure(Config(method="ppo", layouts=None), {"method": "hybrid"})
    assert (guided.rollout, guided.shared, guided.steps) == (8, True, 100_000)
    assert guided.layouts == 2048


def test_an_option_overrides_a_files_sweep_and_plain_ppo_its_guide():
    base = Config(guide="somewhere", sweep="scale=1,2 entropy=0,0.1", hidden="(8, 8)")
    assert configure(base, {"scale": 5})[0].sweep == {"entropy": (0, 0.1)}
    plain, _ = configure(base, {"method": "ppo"})
    assert (plain.guide, plain.sweep, plain.hidden) == (None, {"entropy": (0, 0.1)}, (8, 8))


def test_every_sweep_option_counts(capsys):
    assert main(["train", "--sweep", "scale=1,2", "--sweep", "entropy=0,1", "--scale", "3"]) == 2
    assert "scale is both set and swept" in capsys.readouterr().err


def test_the_ablations_without_shaping_have_plain_ppos_tuned_settings():
    paths = sorted((Path(__file__).parents[1] / "configs/ablations").glob("ppo*.yaml"))
    assert len(paths) == 3
    for path in paths:
        assert Config.load(path).given.items() >= PLAIN_PPO_ON_A_GRID.items()


def test_a_file_and_options_that_began_a_run_give_the_same_settings_on_a_resume():
    base, options = Config(scale=3, sweep="clip=0.1,0.2 entropy=0,1"), {"method": "ppo", "clip": 1}
    first, _ = configure(base, options)
    assert configure(base, options, stored=first)[0] == first
