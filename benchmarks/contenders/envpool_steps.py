"""EnvPool's C++ MiniGrid and BabyAI, stepped with random actions on a thread for each core."""

import os

import envpool
import numpy as np
from timing import serve, settings

STEPS = 2**17  # in all environments together

given = settings()
envs, threads = given["envs"], len(os.sched_getaffinity(0))
batch = envs // 2 if given["asynchronous"] else envs
pool = envpool.make_gymnasium(given["env"], num_envs=envs, batch_size=batch, num_threads=threads)
actions = np.random.default_rng(0).integers(7, size=(STEPS // batch, batch), dtype=np.int32)
pool.async_reset()


def run():
    for row in actions:
        pool.send(row, pool.recv()[-1]["env_id"])


serve(actions.size, run)
