"""Policies that stand alone. Prints the tables of docs/standalone.md.

uv run python benchmarks/standalone_study.py [PART ...]

Runs are kept in --out, so a second call trains nothing again.
"""

import argparse
import json
from pathlib import Path

import gymnasium
import jax
import numpy as np
from measuring import table
from study import train_one

import hybrid_jax
from hybrid_envs.loading import CRAFTAX
from hybrid_envs.task import EVALUATION_SEED
from hybrid_jax.analysis.statistics import estimate

FRESH = 100  # the first seed; tuning used 0 to 3
EPISODES = 100  # for each seed, in Farama's environment
TARGETS = {
    "DoorKey-8x8-v0": 60_000,
    "KeyCorridorS3R3-v0": 300_000,
    "UnlockPickup-v0": 400_000,
    "MultiRoom-N6-v0": 500_000,
    "BlockedUnlockPickup-v0": 1_000_000,
    "FourRooms-v0": 1_000_000,
    "ObstructedMaze-2Dlh-v0": 3_000_000,
    "KeyCorridorS6R3-v0": 5_000_000,
    "ObstructedMaze-Full-v1": 10_000_000,
}
UNTUNED = ("GoToDoor-8x8-v0", "RedBlueDoors-8x8-v0", "LavaCrossingS9N2-v0", "DoorKey-16x16-v0")
# Tasks on which PPO without a guide wins often enough to be tuned.
TUNING = ("DoorKey-6x6-v0", "Unlock-v0", "KeyCorridorS3R2-v0")
SHAPES = (
    {"rollout": 8, "epochs": 1, "shared": True},
    {"rollout": 32, "epochs": 2, "shared": False},
)
SWEEP = {"learning_rate": [1.5e-3, 4e-3], "entropy": [0.01, 0.03, 0.06]}


def success_in_farama(policy, env_id, episodes):
    """Plays held-out reset seeds side by side. The policy gets only the observations."""
    envs = [gymnasium.make(env_id) for _ in range(episodes)]
    seen = [env.reset(seed=EVALUATION_SEED + i)[0] for i, env in enumerate(envs)]
    seen, going, wins = [policy.numbers(each) for each in seen], set(range(episodes)), 0
    while going:
        actions = policy.act(jax.tree.map(lambda *rows: np.stack(rows), *seen))
        for i in sorted(going):
            observation, reward, terminated, truncated, _ = envs[i].step(actions[i])
            seen[i], wins = policy.numbers(observation), wins + (reward > 0)
            going -= {i} if terminated or truncated else set()
    return wins / episodes


def played_in_farama(run, summary, episodes):
    """Each seed's success, which is kept in the run's folder."""
    if not (played := run / "farama.json").exists():
        policies = (hybrid_jax.load_policy(run, lane["seed"]) for lane in summary["lanes"])
        played.write_text(
            json.dumps([success_in_farama(x, summary["env"], episodes) for x in policies])
        )
    return json.loads(played.read_text())


def cells(values, digits=".2f"):
    return [len(values), format(estimate([values]), digits), format(min(values), digits)]


class Study:
    def __init__(self, out):
        self.out = Path(out)

    def train(self, name, **settings):
        """The run's folder and its summary."""
        train_one(self.out / name, {"standalone": True, "seed": FRESH} | settings)
        return self.out / name, json.loads((self.out / name / "summary.json").read_text())

    def targets(self):
        rows = []
        for task, steps in TARGETS.items():
            env, seeds = f"MiniGrid-{task}", 8 if steps <= 2_000_000 else 4
            run, summary = self.train(f"guided/{task}", env=env, steps=steps, seeds=seeds)
            success = cells(played_in_farama(run, summary, EPISODES))
            rows.append([task, f"{steps:,}", *success, f"{min(summary['horizon']):.2f}"])
        header = ["Task", "Steps", "Seeds", "Success", "Worst seed", "Least last h"]
        table("With a guide in training, played in Farama's MiniGrid", header, rows)

    def untuned(self):
        rows = []
        for task in UNTUNED:
            _, summary = self.train(f"untuned/{task}", env=f"MiniGrid-{task}", seeds=2)
            rows.append([task, f"{summary['steps']:,}", *cells(summary["success"])])
        table(
            "Other tasks, at their defaults", ["Task", "Steps", "Seeds", "Success", "Worst"], rows
        )

    def tuning(self, envs, sweep):
        """The settings of PPO without a guide that have the best mean return."""
        tried = []
        for i, shape in enumerate(SHAPES):
            settings = shape | {"method": "ppo", "steps": 200_000, "seed": 0, "sweep": sweep}
            summaries = [self.train(f"tuning/{env} {i}", env=env, **settings)[1] for env in envs]
            returns = np.mean([summary["return"] for summary in summaries], axis=0)
            for lane, value in zip(summaries[0]["lanes"], returns, strict=True):
                tried.append((value, shape | {name: lane[name] for name in sweep}))
        rows = [[json.dumps(settings), f"{value:.2f}"] for value, settings in tried]
        table("Tuning recurrent PPO without a guide", ["Settings", "Mean return"], rows)
        return max(tried, key=lambda pair: pair[0])[1]

    def unguided(self):
        tuned = self.tuning([f"MiniGrid-{task}" for task in TUNING], SWEEP)
        rows, best = [], tuned | {"method": "ppo", "eval_episodes": EPISODES}
        for task, steps in TARGETS.items():
            sizes = {"steps": steps, "seeds": 4 if steps <= 2_000_000 else 1}
            _, summary = self.train(f"unguided/{task}", env=f"MiniGrid-{task}", **best, **sizes)
            rows.append([task, *cells(summary["success"])])
        table("Recurrent PPO without a guide", ["Task", "Seeds", "Success", "Worst seed"], rows)

    def craftax(self):
        goal = {"env": CRAFTAX, "goal": "make stone pickaxe", "steps": 1_000_000}
        rows = [cells(self.train("craftax", **goal, seeds=4)[1]["success"])]
        table("Make stone pickaxe, 1,000,000 steps", ["Seeds", "Success", "Worst seed"], rows)


def main(study, parts, name, description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}")
    parser.add_argument("--out", default=f"runs/{name}-study")
    options = parser.parse_args()
    for part in options.parts or parts:
        getattr(study(options.out), part)()


if __name__ == "__main__":
    main(Study, ("targets", "untuned", "unguided", "craftax"), "standalone", __doc__)
