"""On a GPU: the core tests, and then equal work at 1, 64 and 1,024 seeds beside navix and rejax.

uv run --extra cuda python benchmarks/accelerator.py
"""

import argparse
import os
import subprocess
import sys

from measuring import BATCH, ROOT, race, table
from run import PEERS, ours, peer

ENVS = (16, 256, 1024)  # each contender gets its best; the first is navix's own


def equal_work(seed_counts, shapes):
    starts = {}
    for seeds in seed_counts:
        updates = 100 if seeds <= 64 else 25
        for envs in shapes:
            sizes = {"envs": envs, "rollout": BATCH // envs, "seeds": seeds}
            starts["ours", seeds, envs] = ours(steps=updates * BATCH, eval_episodes=1, **sizes)
            for name in PEERS:
                starts[name, seeds, envs] = peer(name, steps=updates // 2 * BATCH, **sizes)
    results, rows = race(starts, rounds=1, compile_together=True), []
    for seeds in seed_counts:
        best = [
            max((results[name, seeds, envs]["rate"], envs) for envs in shapes)
            for name in ("ours", *PEERS)
        ]
        cells = (f"{rate:,.0f} ({envs})" for rate, envs in best)
        rows.append([seeds, *cells, f"{best[0][0] / max(best[1:])[0]:.2f}×"])
    title = "Steps a second at equal work on DoorKey-8x8, over all seeds (best envs)"
    table(title, ["Seeds", "ours", *PEERS, "Ratio"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=(1, 64, 1024))
    parser.add_argument("--envs", nargs="+", type=int, default=ENVS)
    parser.add_argument("--no-tests", action="store_true")
    options = parser.parse_args()
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # the processes share one card
    tests = [sys.executable, "-m", "pytest", "-q", "-m", "core", "--slow", "--as-shipped"]
    tests += ["-n", str(min(os.cpu_count(), 12))]
    status = 0 if options.no_tests else subprocess.run(tests, cwd=ROOT).returncode
    equal_work(options.seeds, options.envs)
    sys.exit(status)
