"""Running a contender in a process of its own, and printing tables."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]


def timed(command, cache=None, cores=None):
    """(output, seconds from start to exit, peak memory in GB). With no `cache`, it starts cold."""
    with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            env=os.environ | {"HYBRID_JAX_CACHE": str(cache or empty)},
            preexec_fn=cores
            and (lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])),
        )
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            errors.seek(0)
            sys.exit(f"{command} failed:\n{errors.read()[-2000:]}")
        return output, time.perf_counter() - began, usage.ru_maxrss / 1e6


def contend(name, cache=None, cores=None, python=sys.executable, **settings):
    command = [python, ROOT / "benchmarks/contenders" / f"{name}.py", json.dumps(settings)]
    output, seconds, memory = timed(command, cache, cores)
    result = json.loads(output.splitlines()[-1]) | {"seconds": seconds, "memory": memory}
    print(name, settings, f"cores={cores}", result, file=sys.stderr, flush=True)
    return result


def cli(*arguments, cache=None):
    return timed([sys.executable, "-m", "hybrid_jax", *map(str, arguments)], cache)


def table(title, header, rows):
    lines = [header, ["---"] * len(header), *rows]
    print(
        f"\n{title}\n",
        *("| " + " | ".join(map(str, line)) + " |" for line in lines),
        sep="\n",
        flush=True,
    )
