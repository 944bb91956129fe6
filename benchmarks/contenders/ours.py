"""hybrid-jax through `train`, as users call it. Takes its settings as JSON."""

import json
import statistics
import sys

import hybrid_jax

settings = json.loads(sys.argv[1])
repeats = settings.pop("repeats", 3)
runs = [hybrid_jax.train(**settings, quiet=True).summary for _ in range(repeats)]
rate = statistics.median(run["steps_per_second"] for run in runs)
print(
    json.dumps(
        {"rate": rate, "compile": runs[0]["compile_seconds"], "success": min(runs[0]["success"])}
    )
)
