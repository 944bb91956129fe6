"""What several test modules share."""

import functools
import json

import jax
import numpy as np

from hybrid_envs.loading import find
from hybrid_jax.assembly import assemble, configure
from hybrid_jax.guidance.guided import ShapingSettings

# One of each family, but for those that only lay out another's things in another way.
QUICK_IDS = [
    f"MiniGrid-{name}"
    for name in [
        "BlockedUnlockPickup-v0",
        "DoorKey-5x5-v0",
        "Fetch-6x6-N2-v0",
        "GoToDoor-6x6-v0",
        "GoToObject-6x6-N2-v1",
        "KeyCorridorS3R3-v0",
        "LavaGapS6-v0",
        "LockedRoom-v0",
        "MemoryS7-v0",
        "MultiRoom-N4-S5-v0",
        "ObstructedMaze-1Q-v1",
        "PutNear-8x8-N3-v1",
        "RedBlueDoors-6x6-v0",
        "Unlock-v0",
    ]
]

# One compiled program serves every short run that uses these sizes.
TINY = {"env": "MiniGrid-DoorKey-5x5-v0", "steps": 4096, "layouts": 64, "eval_episodes": 16}
ALONE = TINY | {"standalone": True, "steps": 100_000, "seeds": 2}


@functools.cache
def guided_task(env, **settings):
    return assemble(*configure(None, {"env": env, "layouts": 64, "eval_episodes": 1} | settings))[0]


def load_task(env, layouts):
    return find(env).load(layouts, 0, "planes")


def shaping_settings(gamma=0.99, horizon=1.0, scale=1.0, period=0, budget=0):
    return ShapingSettings(*np.float32([gamma, horizon, scale]), *np.int32([period, budget]))


def row(tree, index):
    return jax.tree.map(lambda leaf: leaf[index], tree)


def edit(path, change):
    content = json.loads(path.read_bytes())
    change(content)
    path.write_text(json.dumps(content))
