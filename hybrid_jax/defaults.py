"""The settings that a run gets where the user gives none. `Config` has a guided grid run's."""

from collections.abc import Mapping
from typing import Any

STEPS = 500_000  # for a task that names no budget of its own

# Without shaping, rewards are rare, and longer rollouts with a separate critic do better.
PLAIN_PPO_ON_A_GRID = {
    "rollout": 32,
    "epochs": 2,
    "shared": False,
    "gae_lambda": 0.95,
    "entropy": 0.06,
}

# Rewards and observations may have any size here, and actions may be continuous.
OFF_THE_GRID = {
    "layouts": None,
    "observation": "own",
    "scale_observations": True,
    "scale_rewards": True,
    "shared": False,
    "envs": 32,
    "rollout": 32,
    "epochs": 4,
    "minibatches": 8,
    "learning_rate": 1e-3,
    "gae_lambda": 0.95,
    "entropy": 0.01,
    "value_weight": 0.5,
}

# The best step to work on depends on what is in sight, so it is chosen anew at every step.
WITH_FACTS = {"repair": True, "period": 1, "budget": 50}
# Plans from beliefs are long, and may be wrong for a while.
SHAPING_WITH_FACTS = {"pace": "evidence", "horizon": 0.9, "patience": 0.25}
# Distances judge every step, so a short trace and bold steps do best. A grid has its own.
WITH_DISTANCES = {"gae_lambda": 0.6, "learning_rate": 3e-3}


def defaults_for(is_grid: bool, method: str) -> dict[str, Any]:
    own = OFF_THE_GRID if not is_grid else PLAIN_PPO_ON_A_GRID if method == "ppo" else {}
    return {"steps": STEPS, "method": method, **own}


def defaults_with_facts(given: Mapping[str, Any], distances_teach: bool) -> dict[str, Any]:
    """The further defaults of a run that is guided through `Facts`."""
    if given.get("shaping", "invariant") != "invariant":
        return WITH_FACTS
    no_warm_up = {"pace": "clock"} if given.get("horizon") == 1 else {}
    return (
        WITH_FACTS | SHAPING_WITH_FACTS | no_warm_up | (WITH_DISTANCES if distances_teach else {})
    )
