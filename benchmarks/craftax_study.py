"""What the language model adds on Craftax-Classic. Prints the tables of docs/craftax.md.

uv run python benchmarks/craftax_study.py [PART ...]

Runs are kept in --out, so a second call trains nothing again. Most runs have four lanes, so that
one compiled program serves many.
"""

import argparse
import concurrent.futures
import dataclasses
import json
import multiprocessing
import os
from pathlib import Path

import jax.numpy as jnp
import numpy as np
from flax import struct
from measuring import table
from study import train_one

from hybrid_envs.adapters.craftax_task import CraftaxTask, load_craftax_task
from hybrid_envs.loading import CRAFTAX, CRAFTAX_SETTINGS
from hybrid_jax.analysis.histories import read_histories
from hybrid_jax.analysis.statistics import estimate
from hybrid_jax.authoring.belief_controls import with_beliefs
from hybrid_jax.authoring.belief_file import read_beliefs
from hybrid_jax.authoring.belief_recording import DOUBT
from hybrid_jax.authoring.beliefs import RELATIONS
from hybrid_jax.authoring.recording import load_recording, shipped_recording
from hybrid_jax.authoring.word_matching import beliefs_from_words

MANUALS = Path(__file__).parent / "manuals"
PICKAXE = {"env": CRAFTAX, "goal": "make stone pickaxe", "steps": 400_000}
FRESH = 100  # the first seed of every result; tuning uses seeds from 0
# For each control: its settings, and the changes to them among which the best is taken.
BY_DISCOUNT = {"sweep": {"gamma": [0.9, 0.97], "entropy": [0.01, 0.03]}}
CONTROLS = {
    "Plain PPO": ({"method": "ppo"}, [BY_DISCOUNT]),
    "PPO with a bonus": ({"method": "ppo"}, [BY_DISCOUNT | {"bonus": b} for b in (0.2, 1.0)]),
    "Repair from blank beliefs": (
        {"plans": "blank"},
        [
            change | {"seeds": 4, "steps": 150_000}
            for change in ({}, {"entropy": 0.03}, {"learning_rate": 4e-3}, {"horizon": 0.8})
        ],
    ),
}


class WithBonus(CraftaxTask):
    """A goal task that also pays for each milestone, and shows which have been reached."""

    bonus: float = struct.field(default=0.0)

    def step(self, state, action, key):
        after, outcome = super().step(state, action, key)
        reached = after.achievements.sum() - state.achievements.sum()
        return after, outcome._replace(reward=outcome.reward + self.bonus * reached)

    def observe(self, state):
        return jnp.append(super().observe(state), jnp.uint8(255) * state.achievements)


def train_job(out, settings):
    if bonus := settings.pop("bonus", None):
        task = WithBonus(**vars(load_craftax_task()) | {"observation": "planes", "bonus": bonus})
        settings = CRAFTAX_SETTINGS | settings | {"env": task, "observation": "own"}
    train_one(out, settings)


def steps_to_half(history):
    """When half of the training episodes first succeed, between the two stretches around that."""
    steps, shares = (np.r_[0, values] for values in history.curve("success", evaluated=False))
    if not (enough := np.flatnonzero(shares >= 0.5)).size:
        return np.inf
    around = slice(enough[0] - 1, enough[0] + 1)
    return np.interp(0.5, shares[around], steps[around])


def middle_steps(histories):
    """The IQM of `steps_to_half`, infinite if over a quarter of the seeds never get there."""
    ordered, cut = np.sort([steps_to_half(h) for h in histories]), len(histories) // 4
    return ordered[cut : len(ordered) - cut].mean()


def best_tenth(history):
    """The success of the training episodes in the best tenth of a run."""
    tenths = np.array_split(np.array(history.rows), 10)
    return max(
        sum((row["success"] or 0) * row["episodes"] for row in rows)
        / sum(row["episodes"] for row in rows)
        for rows in tenths
    )


def success_row(name, histories):
    finals, half = [history.final("success") for history in histories], middle_steps(histories)
    halfway = f"{round(half, -3):,.0f}" if np.isfinite(half) else "not reached"
    return [name, f"{estimate([finals]):.2f}", f"{min(finals):.2f}", halfway]


SUCCESS_COLUMNS = ["Success", "Worst seed", "Steps to 50%"]


def corrupted(truth, share, seed):
    """The true beliefs, each of which has that chance of being moved to a wrong name."""
    rng, tables = np.random.default_rng(seed), {}
    for relation in RELATIONS:
        true = getattr(truth, relation) > 0.5
        believed = true.copy()
        for row, column in np.argwhere(true):
            if rng.random() < share:
                believed[row, rng.choice(np.flatnonzero(~true[row] & ~believed[row]))] = True
                believed[row, column] = False
        tables[relation] = np.where(believed, 1 - DOUBT, DOUBT)
    return dataclasses.replace(truth, **tables)


class Study:
    def __init__(self, out, cores):
        self.out, self.cores = Path(out), cores

    def train(self, part, groups):
        """For each name, the folders of its runs. Runs go side by side, one on each core."""
        folders = {
            name: [self.out / part / f"{name} {i}" for i in range(len(runs))]
            for name, runs in groups.items()
        }
        jobs = zip(sum(folders.values(), []), sum(groups.values(), []), strict=True)
        spawn = multiprocessing.get_context("spawn")
        with concurrent.futures.ProcessPoolExecutor(self.cores, spawn) as pool:
            missing = [job for job in jobs if not (job[0] / "summary.json").exists()]
            for result in [pool.submit(train_job, *job) for job in missing]:
                result.result()
        return folders

    def histories(self, part, groups):
        return {
            name: [history for folder in folders for history in read_histories([folder])]
            for name, folders in self.train(part, groups).items()
        }

    def tuning(self):
        """Each control's best settings: the soonest to 50%, or else the most successful."""
        groups = {
            name: [PICKAXE | own | change for change in changes]
            for name, (own, changes) in CONTROLS.items()
        }
        best, rows = {}, []
        for name, folders in self.train("tuning", groups).items():
            tried = []
            for change, folder in zip(CONTROLS[name][1], folders, strict=True):
                fixed = {k: v for k, v in change.items() if k not in ("sweep", "seeds", "steps")}
                lanes = read_histories([folder])
                for seeds in [[lane] for lane in lanes] if "sweep" in change else [lanes]:
                    point = fixed | {key: seeds[0].traits[key] for key in change.get("sweep", ())}
                    rank = middle_steps(seeds), -np.mean([best_tenth(h) for h in seeds])
                    tried.append((rank, point))
                    rows.append([name, *success_row(json.dumps(point), seeds)])
            best[name] = CONTROLS[name][0] | min(tried, key=lambda pair: pair[0])[1]
        table("Tuning the controls", ["Control", "Settings", *SUCCESS_COLUMNS], rows)
        return best

    def pickaxe(self):
        methods = {"SmolLM3-3B with repair": {}} | self.tuning()
        runs = self.histories("pickaxe", {n: fresh(PICKAXE | s, 8) for n, s in methods.items()})
        rows = [success_row(name, seeds) for name, seeds in runs.items()]
        table("Make stone pickaxe, 400,000 steps", ["Method", *SUCCESS_COLUMNS], rows)

    def iron(self):
        settings = {"env": CRAFTAX, "goal": "collect iron", "steps": 2_000_000}
        seeds = self.histories("iron", {"guided": fresh(settings, 4)})["guided"]
        fall = max(best_tenth(history) - history.final("success") for history in seeds)
        row = [*success_row("SmolLM3-3B with repair", seeds), f"{fall:.2f}"]
        header = ["Method", *SUCCESS_COLUMNS, "Largest fall from the best tenth"]
        table("Collect iron, 2,000,000 steps", header, [row])

    def standard(self):
        million = {"env": CRAFTAX, "steps": 1_000_000}
        groups = {
            "SmolLM3-3B with repair, 1M": fresh(million, 8),
            "SmolLM3-3B with repair, 2.5M": fresh(million | {"steps": 2_500_000}, 4),
            "Repair from blank beliefs, 1M": fresh(million | {"plans": "blank"}, 4),
        }
        rows, rates = [], {}
        for name, folders in self.train("standard", groups).items():
            summaries = [json.loads((folder / "summary.json").read_text()) for folder in folders]
            milestones = list(summaries[0]["milestones"])
            rates[name] = np.hstack([list(s["milestones"].values()) for s in summaries])
            scores, ends = (
                np.hstack([s[k] for s in summaries]) for k in ("crafter_score", "horizon")
            )
            share, score = estimate([100 * rates[name].mean(axis=0)]), estimate([scores])
            rows.append([name, len(scores), f"{share:.1f}", f"{score:.1f}", f"{ends.mean():.2f}"])
        header = ["Method", "Seeds", "% of achievements", "Crafter score", "Last h"]
        table("The standard game", header, rows)
        rows = [
            [milestone, *(f"{100 * each[i].mean():.1f}" for each in rates.values())]
            for i, milestone in enumerate(milestones)
        ]
        table("Episodes that reach each achievement, %", ["", *rates], rows)

    def wrong(self):
        long = PICKAXE | {"steps": 1_500_000}
        groups = {
            "Reversed": fresh(long | {"plans": "reversed"}, 4),
            "Random": fresh(long | {"plans": "random"}, 4, together=2),
        }
        rows = [success_row(*each) for each in self.histories("wrong", groups).items()]
        table("Make stone pickaxe, 1,500,000 steps", ["Beliefs", *SUCCESS_COLUMNS], rows)

    def manuals(self):
        shipped, short = shipped_recording("Craftax-Classic"), PICKAXE | {"steps": 200_000}
        names = shipped.names
        prose = (MANUALS / "craftax-paraphrased.txt").read_text(encoding="utf-8")
        truth = read_beliefs(MANUALS / "craftax-true.yaml", names)

        def believing(label, beliefs):
            """Settings with these beliefs. The scores stay the model's, which need no manual."""
            folder = self.out / "guides" / label
            with_beliefs(shipped, beliefs, label).save(folder)
            return short | {"guide": str(folder)}

        readers = {
            "Model, plain manual": shipped.beliefs(),
            "Model, paraphrased manual": load_recording(MANUALS / "pickaxe-paraphrased").beliefs(),
            "Model, no manual": load_recording(MANUALS / "pickaxe-no-manual").beliefs(),
            "Words, plain manual": beliefs_from_words(names),
            "Words, paraphrased manual": beliefs_from_words(
                dataclasses.replace(names, manual=prose)
            ),
            "True": corrupted(truth, 0, 0),
        }
        groups = {label: fresh(believing(label, each), 8) for label, each in readers.items()}
        for percent in (25, 50, 100):
            label = f"True, {percent}% corrupted"
            groups[label] = [
                believing(f"{label} {seed}", corrupted(truth, percent / 100, seed))
                | {"seed": seed, "seeds": 2}
                for seed in range(FRESH, FRESH + 8, 2)
            ]
        rows = [success_row(*each) for each in self.histories("manuals", groups).items()]
        table("Make stone pickaxe, 200,000 steps", ["Beliefs", *SUCCESS_COLUMNS], rows)


def fresh(settings, seeds, together=4):
    """Runs that hold that many fresh seeds between them."""
    firsts = range(FRESH, FRESH + seeds, together)
    return [settings | {"seed": first, "seeds": together} for first in firsts]


if __name__ == "__main__":
    parts = "pickaxe", "iron", "standard", "wrong", "manuals"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}")
    parser.add_argument("--out", default="runs/craftax-study")
    parser.add_argument("--cores", type=int, default=os.cpu_count())
    options = parser.parse_args()
    os.environ["JAX_NUM_CPU_DEVICES"] = "1"  # for each job, as importing Craftax starts JAX
    for part in options.parts or parts:
        getattr(Study(options.out, options.cores), part)()
