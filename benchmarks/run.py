"""hybrid-jax beside its peers, each in a process of its own. Run it on an idle machine.

uv run --group peers python benchmarks/run.py [PART ...]
"""

import argparse
import functools
import json
import statistics
import sys
import tempfile
from pathlib import Path

import yaml
from interfaces import interfaces
from measuring import ROOT, cli, contend, table

MATCHED = yaml.safe_load((ROOT / "configs/matched.yaml").read_text())
BATCH = MATCHED["envs"] * MATCHED["rollout"]
TASKS = ("DoorKey-8x8", "DoorKey-16x16", "KeyCorridorS3R3", "LavaCrossingS9N1")
SHAPES = ((16, None), (256, None), (256, 1))  # (envs, cores): each contender gets its best
PEERS = ("navix", "rejax")
SOLVE = "MiniGrid-DoorKey-8x8-v0"


def ours(task="DoorKey-8x8", base=MATCHED, **settings):
    return contend("ours", **base | {"env": f"MiniGrid-{task}-v0"} | settings)


def peer(name, task="DoorKey-8x8", **settings):
    shared = {
        key: MATCHED[key] for key in ("envs", "rollout", "minibatches", "epochs", "learning_rate")
    }
    return contend("jax_peers", peer=name, env=f"Navix-{task}-v0", **shared | settings)


def equal_work(options):
    contenders = {"ours": functools.partial(ours, steps=200 * BATCH)}
    contenders |= {name: functools.partial(peer, name, steps=40 * BATCH) for name in PEERS}
    rows, ratios, compiles = [], [], []
    for task in options.tasks:
        runs = {
            name: {
                (envs, cores): run(task, envs=envs, rollout=BATCH // envs, cores=cores)
                for envs, cores in SHAPES
            }
            for name, run in contenders.items()
        }
        best = {
            name: max(shapes, key=lambda shape: shapes[shape]["rate"])
            for name, shapes in runs.items()
        }
        rates = {name: runs[name][shape]["rate"] for name, shape in best.items()}
        ratios.append(rates["ours"] / max(rates[name] for name in PEERS))
        cells = [f"{rates[n]:,.0f} ({envs}, {cores or 'all'})" for n, (envs, cores) in best.items()]
        first = [shapes[SHAPES[0]] for shapes in runs.values()]
        matched = first[0]["rate"] / first[1]["rate"]
        rows.append([task, *cells, f"{ratios[-1]:.2f}×", f"{matched:.2f}×"])
        share = first[0]["compile"] / min(run["compile"] for run in first[1:])
        cells = [f"{run['compile']:.1f} s, {run['memory']:.2f} GB" for run in first]
        compiles.append([task, *cells, f"{share:.2f}"])
    rows.append(["Geometric mean", "", "", "", f"{statistics.geometric_mean(ratios):.2f}×", ""])
    table(
        "Steps a second at equal work (best envs, cores)",
        ["Task", *contenders, "Ratio", "To navix, at its own shape"],
        rows,
    )
    table(
        "Cold compile and peak memory",
        ["Task", *contenders, "Share of the quicker peer's compile"],
        compiles,
    )


def guide_cost(options):
    rows = []
    for label, base in (("navix's", MATCHED), ("our defaults", {})):
        for task in ("DoorKey-8x8", "KeyCorridorS3R3"):
            steps = 400_000 if base else 100_000
            plain, guided = (
                ours(task, base, method=m, steps=steps, repeats=5)["rate"]
                for m in ("ppo", "hybrid")
            )
            rows.append(
                [label, task, f"{plain:,.0f}", f"{guided:,.0f}", f"{1 - guided / plain:.0%}"]
            )
    table("What the guide costs", ["Settings", "Task", "Plain PPO", "Hybrid", "Cost"], rows)


def defaults(options):
    with tempfile.TemporaryDirectory() as cache:
        cold, warm = (ours("DoorKey-6x6", {}, cache=cache) for _ in range(2))
    paper = contend(
        "paper_stack", python=options.paper_python, env="MiniGrid-DoorKey-6x6-v0", seconds=20
    )
    rows = [
        [
            "Steps a second",
            f"{cold['rate']:,.0f}",
            f"{paper['rate']:,.0f}",
            f"{cold['rate'] / paper['rate']:.0f}×",
        ],
        ["Compile, cold and cached", f"{cold['compile']:.1f} s, {warm['compile']:.1f} s", "", ""],
        ["Peak memory", f"{cold['memory']:.2f} GB", f"{paper['memory']:.2f} GB", ""],
    ]
    table("Default settings on DoorKey-6x6", ["", "ours", "paper's stack", "Ratio"], rows)


def time_to_solve(options):
    times = []
    for seed in range(3):
        with tempfile.TemporaryDirectory() as out:
            times.append(cli("train", "--env", SOLVE, "--seed", seed, "--out", out)[1])
            if json.loads(Path(out, "summary.json").read_text())["success"][0] < 0.95:
                times[-1] = float("inf")
    own = statistics.median(times)
    rows = [["ours", f"{own:.1f} s", ""]]

    def add(name, seconds, solved, success):
        note = "" if solved else f" without solving (success {success:.0%})"
        rows.append(
            [name, f"{seconds:.0f} s{note}", f"{'' if solved else 'over '}{seconds / own:.1f}×"]
        )

    for name in PEERS:
        settings = {
            "steps": 1000 * BATCH,
            "envs": 64,
            "rollout": BATCH // 64,
            "checks": 20,
            "repeats": 1,
        }
        tries = [
            peer(name, "DoorKey-Random-8x8", learning_rate=rate, **settings)
            for rate in (2.5e-4, 2e-3)
        ]
        best = min(
            tries, key=lambda run: (run["spare"] is None, run["seconds"] - (run["spare"] or 0))
        )
        add(
            name, best["seconds"] - (best["spare"] or 0), best["spare"] is not None, best["success"]
        )
    paper = contend("paper_stack", python=options.paper_python, env=SOLVE, seconds=12 * own)
    add("paper's stack", paper["seconds"], paper["success"] >= 0.95, paper["success"])
    table("From a cold process to 95% success on DoorKey-8x8", ["", "Time", "Ratio"], rows)


def limits(options):
    rates = {
        name: contend("kernels", kernel=name, cores=1)["rate"]
        for name in ("ours", "navix", "matmul")
    }
    # Multiply-adds a step: one forward pass to act, one to learn, and a backward pass that needs
    # no gradient for the input.
    weights = 2 * (147 * 64 + 64 * 64) + 64 * 8
    limit = rates["matmul"] / (4 * weights - 2 * 147 * 64)
    rate = ours(envs=256, rollout=8, steps=200 * BATCH, cores=1)["rate"]
    rows = [
        [
            "Environment alone, ours",
            f"{rates['ours']:,.0f}",
            f"{rates['ours'] / rates['navix']:.0f}× navix",
        ],
        ["Environment alone, navix", f"{rates['navix']:,.0f}", ""],
        [
            "Arithmetic limit at equal work",
            f"{limit:,.0f}",
            f"{2e-9 * rates['matmul']:.0f} GFLOP/s",
        ],
        ["Training at equal work", f"{rate:,.0f}", f"{rate / limit:.0%} of the limit"],
    ]
    table("One core, DoorKey-8x8", ["", "Steps a second", ""], rows)


def scaling(options):
    rows = []
    for name, values in (("envs", (16, 256, 4096)), ("seeds", (1, 4, 32))):
        for value in values:
            with tempfile.TemporaryDirectory() as out:
                steps = 400_000 if name == "envs" else 50_000
                _, _, memory = cli(
                    "train", "--env", SOLVE, f"--{name}", value, "--steps", steps, "--out", out
                )
                rate = json.loads(Path(out, "summary.json").read_text())["steps_per_second"]
            rows.append([f"{name} {value}", f"{rate:,.0f}", f"{memory:.2f} GB"])
    table("Scaling from the defaults, on DoorKey-8x8", ["", "Steps a second", "Peak memory"], rows)


PARTS = {
    part.__name__: part
    for part in (equal_work, guide_cost, defaults, time_to_solve, limits, scaling, interfaces)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; by default, all"
    )
    parser.add_argument("--tasks", nargs="+", default=TASKS, help="for equal_work")
    parser.add_argument(
        "--paper-python", default=sys.executable, help="a Python that has Stable-Baselines3"
    )
    options = parser.parse_args()
    for part in [PARTS[name] for name in options.parts or PARTS]:
        part(options)
