"""Running a contender in a process of its own, and printing tables."""

import functools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[1]
MATCHED = yaml.safe_load((ROOT / "configs/matched.yaml").read_text())
BATCH = MATCHED["envs"] * MATCHED["rollout"]


class Process:
    """A command, with no cache unless it is given one. `cores` limits it to that many."""

    def __init__(self, command, cache=None, cores=None, variables=()):
        self.empty, self.errors = tempfile.TemporaryDirectory(), tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.began = time.perf_counter()
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            text=True,
            env=os.environ | {"HYBRID_JAX_CACHE": str(cache or self.empty.name)} | dict(variables),
            preexec_fn=cores
            and (lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])),
        )

    def result(self):
        """The next line of JSON. A contender prints one at once, and one for each line it gets."""
        for line in self.process.stdout:
            if line.startswith("{"):
                return json.loads(line)
        self.finish()
        sys.exit(f"{self.process.args} gave no result")

    def again(self):
        print(file=self.process.stdin, flush=True)
        return self.result()

    def finish(self):
        """The seconds from start to exit, and the peak memory in GB."""
        self.process.stdin.close()
        self.process.stdout.read()
        _, status, usage = os.wait4(self.process.pid, 0)
        seconds = time.perf_counter() - self.began
        self.empty.cleanup()
        if status:
            self.errors.seek(0)
            sys.exit(f"{self.process.args} failed:\n{self.errors.read()[-2000:]}")
        return {"seconds": seconds, "memory": usage.ru_maxrss / 1e6}


def contender(name, cache=None, cores=None, python=sys.executable, **settings):
    """A function that starts the contender."""
    command = [python, ROOT / "benchmarks/contenders" / f"{name}.py", json.dumps(settings)]
    return functools.partial(Process, command, cache, cores)


def once(start):
    process = start()
    result = process.result() | process.finish()
    print(process.process.args[-1], result, file=sys.stderr, flush=True)
    return result


def race(starts, rounds, compile_together=False):
    """Each contender's first result, with its median rate over `rounds` more.

    They take turns, so a machine whose speed drifts treats all alike.
    """
    processes = {name: start() for name, start in starts.items()} if compile_together else {}
    results = {}
    for name, start in starts.items():
        processes[name] = processes.get(name) or start()
        results[name] = processes[name].result()
    rates = [{name: p.again()["rate"] for name, p in processes.items()} for _ in range(rounds)]
    for name, process in processes.items():
        results[name] |= process.finish() | {"rate": statistics.median(r[name] for r in rates)}
        print(name, results[name], file=sys.stderr, flush=True)
    return results


def cli(*arguments, cache=None, source=ROOT):
    """Runs a command of the checkout in `source`."""
    command = [sys.executable, "-P", "-m", "hybrid_jax", *map(str, arguments)]
    return Process(command, cache, variables={"PYTHONPATH": f"{source}:{source}/envs"}).finish()


def table(title, header, rows):
    lines = [header, ["---"] * len(header), *rows]
    print(
        f"\n{title}\n",
        *("| " + " | ".join(map(str, line)) + " |" for line in lines),
        sep="\n",
        flush=True,
    )
