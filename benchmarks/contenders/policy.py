"""The seconds that each use of a standalone run takes in Python. Takes its inputs as JSON."""

import json
import statistics
import sys
import time
from types import SimpleNamespace

import jax
import numpy as np

from hybrid_envs.minigrid.farama import make_farama
from hybrid_jax import evaluate, load_policy, train


def seconds(function, *arguments, **options):
    began = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - began


def step(observation):
    policy.reset()
    return statistics.median(seconds(policy.act, observation) for _ in range(200))


given = SimpleNamespace(**json.loads(sys.argv[1]))
short = {"steps": given.steps, "quiet": True}
times = {
    "train": seconds(train, env=given.env, standalone=True, **short),
    "train on": seconds(train, start_from=given.run, **short),
    "evaluate another task": seconds(evaluate, given.run, env=given.other),
    "load_policy": seconds(load_policy, given.run),
}
policy, (seen, _) = load_policy(given.run), make_farama(given.env.split(",")[0]).reset(seed=0)
batch = jax.tree.map(lambda leaf: np.stack([leaf] * 1024), policy.numbers(seen))
times |= {
    "a policy's step": step(seen),
    "a step of 1,024 environments": step(batch),
    "export": seconds(policy.export, f"{given.run}.jax"),
}
print(json.dumps({"times": times}))
