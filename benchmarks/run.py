"""hybrid-jax beside its peers, each in a process of its own. Run it on an idle machine.

uv run --group peers python benchmarks/run.py [PART ...]
"""

import argparse
import itertools
import json
import math
import statistics
import sys
import tempfile
from pathlib import Path

from beyond_minigrid import PRODUCTS, craftax, gymnax, multiply_adds, recurrent, stepping
from interfaces import interfaces, other_tasks, standalone, waiting
from measuring import BATCH, MATCHED, cli, contender, once, race, table

HYBRID_SHAPE = {"rollout": 8, "epochs": 1, "shared": True}  # so that plain PPO does the same work
TASKS = ("DoorKey-8x8", "DoorKey-16x16", "KeyCorridorS3R3", "LavaCrossingS9N1")
# (envs, cores), each with the same batch. Every contender gets its best; the first is navix's own.
SHAPES = ((16, None), (64, 1), (256, None), (256, 1), (2048, None), (2048, 1))
PEERS = ("navix", "rejax")
SOLVE = "MiniGrid-DoorKey-8x8-v0"


def ours(task="DoorKey-8x8", base=MATCHED, **settings):
    return contender("ours", **base | {"env": f"MiniGrid-{task}-v0"} | settings)


def peer(name, task="DoorKey-8x8", **settings):
    shared = {
        key: MATCHED[key] for key in ("envs", "rollout", "minibatches", "epochs", "learning_rate")
    }
    return contender("jax_peers", peer=name, env=f"Navix-{task}-v0", **shared | settings)


def paper_stack(options, **settings):
    return once(contender("paper_stack", python=options.peer_python, **settings))


def every_shape(task):
    """Each contender's result at each of `SHAPES`. A run takes a few seconds."""
    starts = {}
    for envs, cores in SHAPES:
        shape = {"envs": envs, "rollout": BATCH // envs, "cores": cores}
        starts["ours", envs, cores] = ours(task, steps=500 * BATCH, **shape)
        starts |= {(n, envs, cores): peer(n, task, steps=75 * BATCH, **shape) for n in PEERS}
    results = race(starts, rounds=3, compile_together=True)
    return {n: {shape: results[n, *shape] for shape in SHAPES} for n in ("ours", *PEERS)}


def lead(runs, shapes):
    """Our best rate among `shapes`, over the best of any peer."""
    best = {name: max(runs[name][shape]["rate"] for shape in shapes) for name in runs}
    return best["ours"] / max(best[name] for name in PEERS)


def equal_work(options):
    one_core = [shape for shape in SHAPES if shape[1] == 1]
    rows, leads, compiles = [], [], []
    for task in options.tasks:
        runs, cells = every_shape(task), []
        for results in runs.values():
            rate, envs, cores = max((run["rate"], *shape) for shape, run in results.items())
            cells.append(f"{rate:,.0f} ({envs}, {cores or 'all'})")
        leads.append([lead(runs, shapes) for shapes in (SHAPES, SHAPES[:1], one_core)])
        rows.append([task, *cells, *(f"{ratio:.2f}×" for ratio in leads[-1])])

        shape = {"envs": 256, "rollout": BATCH // 256, "steps": BATCH}
        cold = {"ours": once(ours(task, **shape))}
        cold |= {name: once(peer(name, task, **shape)) for name in PEERS}
        cold["defaults"] = once(ours(task, {}, steps=BATCH))
        seconds = {name: run["compile"] for name, run in cold.items()}
        quicker = min(seconds[name] for name in PEERS)
        cells = [f"{seconds[name]:.1f} s, {cold[name]['memory']:.2f} GB" for name in cold]
        shares = (f"{seconds[name] / quicker:.2f}" for name in ("ours", "defaults"))
        compiles.append([task, *cells, " and ".join(shares)])
    means = (f"{statistics.geometric_mean(column):.2f}×" for column in zip(*leads, strict=True))
    table(
        "Steps a second at equal work (best envs, cores)",
        ["Task", "ours", *PEERS, "Ratio", "At navix's shape", "On one core"],
        [*rows, ["Geometric mean", "", "", "", *means]],
    )
    table(
        "Cold compile and peak memory",
        ["Task", "ours", *PEERS, "ours, at the defaults", "Our shares of the quicker peer's"],
        compiles,
    )


def guide_cost(options):
    rows = []
    for label, base in (("navix's", MATCHED), ("our defaults", HYBRID_SHAPE)):
        for task in ("DoorKey-8x8", "KeyCorridorS3R3"):
            starts = {m: ours(task, base, method=m, steps=500_000) for m in ("ppo", "hybrid")}
            plain, guided = (run["rate"] for run in race(starts, rounds=7).values())
            rows.append(
                [label, task, f"{plain:,.0f}", f"{guided:,.0f}", f"{1 - guided / plain:.1%}"]
            )
    table("What the guide costs", ["Settings", "Task", "Plain PPO", "Hybrid", "Cost"], rows)


def defaults(options):
    with tempfile.TemporaryDirectory() as cache:
        cold, warm = (once(ours("DoorKey-6x6", {}, cache=cache)) for _ in range(2))
    paper = paper_stack(options, env="MiniGrid-DoorKey-6x6-v0", seconds=20)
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


def trained(*options):
    """The summary of a cold `hybrid-jax train` on `SOLVE`, with its seconds and memory."""
    with tempfile.TemporaryDirectory() as out:
        spent = cli("train", "--env", SOLVE, *options, "--out", out)
        return json.loads(Path(out, "summary.json").read_text()) | spent


def time_to_solve(options):
    runs = [trained("--seed", seed) for seed in range(3)]
    own = statistics.median(r["seconds"] if r["success"][0] >= 0.95 else math.inf for r in runs)
    rows = [["ours", f"{own:.1f} s", ""]]

    def add(name, seconds, success):
        note, bound = ("", "") if success >= 0.95 else (f", at {success:.0%} success", "over ")
        rows.append([name, f"{seconds:.0f} s{note}", f"{bound}{seconds / own:.1f}×"])

    sizes = {"steps": 1000 * BATCH, "envs": 64, "rollout": BATCH // 64, "checks": 20}
    for name in PEERS:
        tries = []
        for rate, epochs in itertools.product((2.5e-4, 2e-3), (1, 4)):
            run = once(peer(name, "DoorKey-Random-8x8", learning_rate=rate, epochs=epochs, **sizes))
            label = f"{name} (learning rate {rate:g}, epochs {epochs})"
            tries.append((label, run["seconds"] - (run["spare"] or 0), run["success"]))
        add(*min(tries, key=lambda result: (-min(result[2], 0.95), result[1])))
    paper = paper_stack(options, env=SOLVE, seconds=20 * own)
    add("paper's stack", paper["seconds"], paper["success"])
    table("From a cold process to 95% success on DoorKey-8x8", ["", "Time", "Ratio"], rows)


def limits(options):
    starts = {n: contender("kernels", kernel=n, cores=1) for n in ("ours", "navix")} | PRODUCTS
    for cores in (1, 2):
        starts[cores] = ours(envs=256, rollout=8, steps=500 * BATCH, cores=cores)
    rates = {name: run["rate"] for name, run in race(starts, rounds=5).items()}
    rates["matmul"] = max(map(rates.get, PRODUCTS))
    limit = rates["matmul"] / multiply_adds(2 * (147 * 64 + 64 * 64) + 64 * 8, 2 * 147 * 64)
    rows = [
        ["Environment alone, ours", rates["ours"], f"{rates['ours'] / rates['navix']:.0f}× navix"],
        ["Environment alone, navix", rates["navix"], ""],
        ["A core's arithmetic limit", limit, f"{2e-9 * rates['matmul']:.0f} GFLOP/s"],
        ["Training on one core", rates[1], f"{rates[1] / limit:.0%} of the limit"],
        ["Training on two cores", rates[2], f"{rates[2] / limit / 2:.0%} of the limit"],
    ]
    rows = [[name, f"{rate:,.0f}", note] for name, rate, note in rows]
    table("Limits at equal work, on DoorKey-8x8", ["", "Steps a second", ""], rows)


def scaling(options):
    rows = []
    for name, values in (("envs", (16, 64, 256, 1024, 4096)), ("seeds", (1, 2, 8, 32))):
        for value in values:
            run = trained(f"--{name}", value, "--steps", 1e6 if name == "envs" else 2e5)
            rate, memory = run["steps_per_second"], run["memory"]
            rows.append([f"{name} {value}", f"{rate:,.0f}", f"{memory:.2f} GB"])
    table("Scaling from the defaults, on DoorKey-8x8", ["", "Steps a second", "Peak memory"], rows)


def against_baseline(options):
    """This checkout beside the one installed in --baseline-python. Each compile is cold."""
    matched = {name: value for name, value in MATCHED.items() if name != "least_chance"}
    cases = {
        "DoorKey-8x8, defaults": ("DoorKey-8x8", {}),
        "KeyCorridorS3R3, defaults": ("KeyCorridorS3R3", {}),
        "DoorKey-8x8, equal work": ("DoorKey-8x8", matched | {"envs": 256, "rollout": 8}),
    }
    pythons, rows = {"ours": sys.executable, "baseline": options.baseline_python}, []
    for label, (task, base) in cases.items():
        starts = {n: ours(task, base, steps=250 * BATCH, python=p) for n, p in pythons.items()}
        rates = [run["rate"] for run in race(starts, rounds=9).values()]
        cold = [
            [once(ours(task, base, steps=BATCH, python=p))["compile"] for p in pythons.values()]
            for _ in range(5)
        ]
        seconds = [statistics.median(column) for column in zip(*cold, strict=True)]
        rows.append(
            [
                label,
                *(f"{rate:,.0f}" for rate in rates),
                f"{rates[0] / rates[1]:.2f}",
                *(f"{s:.2f} s" for s in seconds),
                f"{seconds[0] / seconds[1]:.2f}",
            ]
        )
    header = ["", "Steps a second", "Baseline's", "Ratio", "Compile", "Baseline's", "Ratio"]
    table("Beside another version", header, rows)


PARTS = {
    part.__name__: part
    for part in (
        equal_work,
        gymnax,
        craftax,
        stepping,
        recurrent,
        waiting,
        guide_cost,
        defaults,
        time_to_solve,
        limits,
        scaling,
        interfaces,
        standalone,
        other_tasks,
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; by default, all"
    )
    parser.add_argument("--tasks", nargs="+", default=TASKS, help="for equal_work")
    parser.add_argument(
        "--peer-python", default=sys.executable, help="a Python that has the `peers` group"
    )
    parser.add_argument(
        "--baseline-python",
        help="a Python with another hybrid-jax; compares the two, and runs only the parts named",
    )
    options = parser.parse_args()
    if options.baseline_python:
        against_baseline(options)
    for part in [
        PARTS[name] for name in options.parts or (() if options.baseline_python else PARTS)
    ]:
        part(options)
