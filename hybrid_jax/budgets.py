"""How many steps a task gets when `steps` is not set. docs/tasks.md gives what each reaches."""

import re

from hybrid_jax.config import Config

# The first pattern that is found in the id applies.
BUDGETS = (
    ("ObstructedMaze-(2Q|Full)", 3_000_000),
    ("ObstructedMaze-(2D|1Q)|KeyCorridorS[456]|CrossingS(9N[23]|11)|FourRooms", 1_000_000),
    ("ObstructedMaze|Blocked|16x16|LockedRoom|Crossing|MultiRoom-N6|GoToDoor", 500_000),
    ("Navix-|custom:", 500_000),
    ("KeyCorridor|MultiRoom|UnlockPickup|Fetch|LavaGap|DistShift|RedBlue", 200_000),
    ("", 100_000),
)


def with_budget(config: Config) -> Config:
    steps = next(steps for pattern, steps in BUDGETS if re.search(pattern, config.env))
    return config.replace(steps=config.steps or steps)
