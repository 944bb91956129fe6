"""hybrid-jax through `train`, as users call it. Takes its settings as JSON."""

import json
import sys

import hybrid_jax


def run(**changes):
    summary = hybrid_jax.train(**json.loads(sys.argv[1]) | changes, quiet=True).summary
    result = {"rate": summary["steps_per_second"], "compile": summary["compile_seconds"]}
    print(json.dumps(result), flush=True)


run()
for _ in sys.stdin:
    run(eval_episodes=1)  # evaluation is no part of the rate
