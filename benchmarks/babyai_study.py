"""BabyAI, with the guide and standing alone. Prints the tables of docs/babyai.md.

uv run python benchmarks/babyai_study.py [PART ...]

Runs are kept in --out, so a second call trains nothing again.
"""

import json
import time

import numpy as np
import standalone_study
from measuring import table
from standalone_study import cells, main, played_in_farama

EPISODES = 1000  # of evaluation, for each seed
# The steps of a run, and the most episodes that it may take: half of the best published number.
TARGETS = {
    "GoToRedBall-v0": (400_000, 78_000),
    "GoToLocal-v0": (700_000, 121_000),
    "PickupLoc-v0": (2_500_000, 355_000),
    "PutNextLocal-v0": (3_000_000, 438_000),
    "GoTo-v0": (12_000_000, 227_000),
}
GUIDED = ("GoToSeq-v0", "SynthSeq-v0", "GoToImpUnlock-v1", "BossLevel-v0")
UNTUNED = (
    *("OpenDoorLoc-v0", "OpenDoorsOrderN4-v0", "UnlockLocalDist-v0", "KeyCorridorS4R3-v0"),
    *("Open-v0", "UnblockPickup-v0"),
)
PARSER = {"plans": "scripted", "scores": "scripted"}
TUNING = ("GoToLocal-v0", "PutNextLocalS6N4-v0")
SWEEP = {"learning_rate": [1e-3, 3e-3], "entropy": [0.01, 0.04]}
BOSS = {
    "steps": 80_000_000,
    "hidden": (128, 128),
    "memory": 128,
    "learning_rate": 1.5e-3,
    "layouts": 100_000,
    "eval_episodes": 2000,
}


class Study(standalone_study.Study):
    def level(self, part, level, **settings):
        """The run's folder and its summary, with the seconds that the whole run took."""
        settings = {"env": f"BabyAI-{level}", "eval_episodes": EPISODES} | settings
        began = time.perf_counter()
        run, summary = self.train(f"{part}/{level}", **settings)
        if not (timed := run / "seconds.json").exists():
            timed.write_text(json.dumps(time.perf_counter() - began))
        return run, summary | {"seconds": json.loads(timed.read_text())}

    def targets(self):
        rows = []
        for level, (steps, most) in TARGETS.items():
            run, summary = self.level("targets", level, steps=steps, seeds=4)
            success = played_in_farama(run, summary, EPISODES)
            episodes = f"{max(summary['training_episodes']):,}"
            rows.append([level, f"{steps:,}", episodes, f"{most:,}", *cells(success, ".3f")])
        header = ["Level", "Steps", "Most episodes", "Allowed", "Seeds", "Success", "Worst seed"]
        table("Standing alone, played in Farama's BabyAI", header, rows)

    def guided(self):
        rows = []
        for level in GUIDED:
            for name, control in (("model", {}), ("parser", PARSER)):
                _, summary = self.level(name, level, standalone=False, seeds=4, **control)
                results = *cells(summary["success"], ".3f"), cells(summary["return"], ".3f")[1]
                rows.append([level, name, *results, f"{summary['seconds'] / 4:.0f}"])
        header = ["Level", "Guide", "Seeds", "Success", "Worst seed", "Return", "Seconds a seed"]
        table("Told each subgoal", header, rows)

    def untuned(self):
        rows = []
        for level in UNTUNED:
            _, summary = self.level("untuned", level)
            sizes = f"{summary['steps']:,}", f"{summary['training_episodes'][0]:,}"
            rows.append([level, *sizes, f"{summary['success'][0]:.3f}"])
        table("Other levels, standing alone", ["Level", "Steps", "Episodes", "Success"], rows)

    def unguided(self):
        best = self.tuning([f"BabyAI-{level}" for level in TUNING], SWEEP) | {"method": "ppo"}
        rows = []
        for level, (steps, _) in TARGETS.items():
            seeds = 2 if steps <= 4_000_000 else 1
            _, summary = self.level("unguided", level, steps=steps, seeds=seeds, **best)
            episodes = f"{np.mean(summary['training_episodes']):,.0f}"
            rows.append([level, episodes, *cells(summary["success"], ".3f")])
        header = ["Level", "Episodes", "Seeds", "Success", "Worst seed"]
        table("Recurrent PPO without a guide", header, rows)

    def boss(self):
        run, summary = self.level("boss", "BossLevel-v0", **BOSS)
        sizes = f"{summary['steps']:,}", f"{summary['training_episodes'][0]:,}"
        results = f"{summary['success'][0]:.3f}", f"{summary['horizon'][0]:.3f}"
        row = [*sizes, f"{summary['seconds'] / 60:.0f}", *results]
        table("BossLevel, standing alone", ["Steps", "Episodes", "Minutes", "Success", "h"], [row])


if __name__ == "__main__":
    main(Study, ("targets", "guided", "untuned", "unguided", "boss"), "babyai", __doc__)
