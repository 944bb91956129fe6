"""Does the hybrid learn faster? Prints the tables of docs/results.md and docs/tasks.md.

uv run python benchmarks/study.py [PART ...]

Run it from the repository's root. Runs are kept in --out, so a second call trains nothing again.
"""

import argparse
import concurrent.futures
import json
import multiprocessing
import os
import statistics
import warnings
from pathlib import Path

from measuring import ROOT, table

import hybrid_jax
from hybrid_envs import IDS
from hybrid_jax.analysis.histories import read_histories
from hybrid_jax.analysis.statistics import estimate
from hybrid_jax.files import read_yaml

FRESH = {"seed": 100, "seeds": 8}  # tuning used seeds 0 to 7
TARGETS = {
    "DoorKey-6x6": 30_000,
    "DoorKey-8x8": 60_000,
    "MultiRoom-N4-S5": 100_000,
    "UnlockPickup": 200_000,
    "KeyCorridorS3R3": 200_000,
    "LavaCrossingS9N1": 250_000,
    "DoorKey-16x16": 300_000,
    "BlockedUnlockPickup": 500_000,
    "Fetch-8x8-N3": 500_000,
    "ObstructedMaze-2Dlh": 2_000_000,
}
ABLATED = {
    "DoorKey-8x8": 60_000,
    "UnlockPickup": 100_000,
    "KeyCorridorS3R3": 100_000,
    "LavaCrossingS9N1": 150_000,
}
VARIANTS = """
    ppo ppo-discount-schedule ppo-with-facts shaping-off shaping-bonus shaping-paper no-warm-up
    scores-zero scores-raw scores-scripted no-llm distance-straight oracle-mlp replan-off
"""
DRAWN = ("hybrid", "shaping-paper", "ppo")  # in the README's figure
PPO_SHAPES = (
    {"rollout": 8, "epochs": 1, "shared": True, "gae_lambda": 0.97},
    {"rollout": 32, "epochs": 2, "shared": False, "gae_lambda": 0.95},
)
PPO_SWEEP = {
    "learning_rate": [2e-3, 4e-3, 8e-3],
    "entropy": [0.01, 0.03, 0.06],
    "value_weight": [0.5, 4],
}
EASY = [env for env in IDS if any(family in env for family in ("Empty", "DistShift", "LavaGap"))]
GYMNAX = """
    CartPole-v1 Pendulum-v1 Acrobot-v1 MountainCar-v0 MountainCarContinuous-v0 Catch-bsuite
    Breakout-MinAtar
"""


def target(task):
    return {"env": f"MiniGrid-{task}-v0", "steps": TARGETS[task]}


def train_one(out, settings):
    warnings.simplefilter("ignore")
    hybrid_jax.train(**settings, out=out, resume=True, quiet=True)


class Study:
    def __init__(self, out):
        self.out = Path(out)

    def train(self, part, jobs):
        """Each job's histories, one for each lane. Jobs run side by side, one on each core."""
        folders = {name: self.out / part / name for name in jobs}
        missing = [name for name in jobs if not (folders[name] / "summary.json").exists()]
        spawn = multiprocessing.get_context("spawn")
        with concurrent.futures.ProcessPoolExecutor(os.cpu_count(), spawn) as pool:
            list(
                pool.map(
                    train_one, [folders[name] for name in missing], [jobs[name] for name in missing]
                )
            )
        return {name: read_histories([folder]) for name, folder in folders.items()}

    def targets(self):
        runs = self.train("targets", {task: target(task) | FRESH for task in TARGETS})
        rows = [
            [
                task,
                f"{TARGETS[task]:,}",
                iqm(seeds, "success"),
                iqm(seeds, "return"),
                each(seeds, "success"),
            ]
            for task, seeds in runs.items()
        ]
        table("Targets", ["Task", "Steps", "Success", "Return", "Success by seed"], rows)

    def easy(self):
        """Does any seed unlearn a task that all of them solve early?"""
        runs = self.train("easy", {env: {"env": env} | FRESH | {"seeds": 48} for env in EASY})
        finals = {env: [h.final("success") for h in seeds] for env, seeds in runs.items()}
        rows = [
            [env, sum(s < 0.9 for s in values), f"{min(values):.2f}"]
            for env, values in finals.items()
        ]
        table("Easy tasks, 48 seeds", ["Task", "Seeds below 0.9", "Worst success"], rows)

    def gymnax(self):
        runs = self.train("gymnax", {env: {"env": env} | FRESH for env in GYMNAX.split()})
        rows = [
            [env, iqm(seeds, "return"), f"{min(h.final('return') for h in seeds):.4g}"]
            for env, seeds in runs.items()
        ]
        table("Plain PPO on gymnax, 500,000 steps", ["Task", "Return", "Worst seed"], rows)

    def ppo_tuning(self):
        """36 settings, by return on three tasks where plain PPO gets anywhere."""
        tasks = [
            target("LavaCrossingS9N1"),
            target("DoorKey-6x6") | {"steps": 100_000},
            {"env": "MiniGrid-MultiRoom-N2-S4-v0"},
        ]
        grid = {"method": "ppo", "seeds": 2, "sweep": PPO_SWEEP, "eval_episodes": 64}
        jobs = {
            f"{t}-{s}": task | shape | grid
            for t, task in enumerate(tasks)
            for s, shape in enumerate(PPO_SHAPES)
        }
        returns = {}
        for name, histories in self.train("ppo-tuning", jobs).items():
            for history in histories:
                point = PPO_SHAPES[int(name[-1])] | {key: history.rows[0][key] for key in PPO_SWEEP}
                returns.setdefault(json.dumps(point), []).append(history.final("return"))
        rows = sorted(
            ([point, statistics.mean(values)] for point, values in returns.items()),
            key=lambda row: -row[1],
        )
        table("Plain PPO's best settings", ["Settings", "Mean return"], rows[:5])

    def ablation(self):
        variants = {"hybrid": {}} | {
            name: read_yaml(ROOT / f"configs/ablations/{name}.yaml") for name in VARIANTS.split()
        }
        jobs = {
            f"{task}/{name}": target(task)
            | FRESH
            | {"steps": steps, "eval_every": steps // 20, "eval_episodes": 64}
            | settings
            for task, steps in ABLATED.items()
            for name, settings in variants.items()
        }
        runs = self.train("ablation", jobs)

        def cell(seeds):
            steps = statistics.median(history.steps_to(0.9) for history in seeds)
            return f"{iqm(seeds, 'success').value:.2f}, " + (
                "–" if steps == float("inf") else f"{steps / 1000:.0f}k"
            )

        def overall(name):
            return estimate(
                [[h.final("return") for h in runs[f"{task}/{name}"]] for task in ABLATED]
            )

        rows = [
            [name, *(cell(runs[f"{task}/{name}"]) for task in ABLATED), overall(name)]
            for name in variants
        ]
        table(
            "Ablation: final success, median steps to 90%",
            ["Variant", *ABLATED, "Return, all four"],
            rows,
        )
        drawn = [self.out / "ablation" / task / name for task in ABLATED for name in DRAWN]
        hybrid_jax.report(drawn, plot=self.out / "curves.png")

    def bad_guides(self):
        jobs = {
            f"{scores} scores, c = {scale}, {'calibrated' if calibrate else 'raw'}": target(
                "DoorKey-8x8"
            )
            | FRESH
            | {
                "steps": 1_500_000,
                "scores": scores,
                "scale": scale,
                "calibrate": calibrate,
                "seeds": 4 if calibrate else 8,
            }
            for calibrate in (False, True)
            for scores in ("random", "reversed")
            for scale in (1, 20)
        }
        rows = [
            [name, iqm(seeds, "return"), each(seeds, "return")]
            for name, seeds in self.train("bad-guides", jobs).items()
        ]
        table("Bad guides", ["Guide", "Return", "Return by seed"], rows)

    def paper(self):
        config = {"config": ROOT / "configs/paper/table3.yaml"}
        jobs = {
            "ppo": config | {"method": "ppo"},
            "free-text hybrid": config,
            "our defaults": target("DoorKey-6x6") | {"seeds": 3},
        }
        rows = []
        for name, seeds in self.train("paper", jobs).items():
            metrics = [
                estimate([[h.last_quarter(metric) for h in seeds]])
                for metric in ("success", "return", "length")
            ]
            advances = sum(
                (row.get("advances") or 0) * row["episodes"] for h in seeds for row in h.rows
            )
            rows.append([name, *metrics, f"{advances:,.0f}"])
        table(
            "The paper's Table 3",
            ["", "Success", "Return", "Steps an episode", "Advances in all"],
            rows,
        )

    def budgets(self):
        runs = self.train("budgets", {env: {"env": env} | FRESH | {"seeds": 1} for env in IDS})
        rows = [
            [env, f"{round(seeds[0].rows[-1]['step'], -4):,}", each(seeds, "success")]
            for env, seeds in runs.items()
        ]
        table("Default budgets", ["Task", "Steps", "Success by seed"], rows)


def iqm(histories, metric):
    return estimate([[history.final(metric) for history in histories]])


def each(histories, metric):
    return " ".join(f"{history.final(metric):.2f}" for history in histories)


if __name__ == "__main__":
    parts = "targets", "easy", "gymnax", "ppo_tuning", "ablation", "bad_guides", "paper", "budgets"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}; by default, all"
    )
    parser.add_argument("--out", default="runs/study")
    options = parser.parse_args()
    os.environ["JAX_NUM_CPU_DEVICES"] = "1"  # for each job: the other cores have their own
    for part in options.parts or parts:
        getattr(Study(options.out), part)()
