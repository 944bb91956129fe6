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
# For plans from beliefs, which are long and may be wrong for a while, and for searches.
PATIENT_WARM_UP = {"pace": "evidence", "horizon": 0.9, "patience": 0.25}
# Distances judge every step, so a short trace and bold steps do best. A grid has its own.
WITH_DISTANCES = {"gae_lambda": 0.6, "learning_rate": 3e-3}

# BabyAI's plans are looked up at every step, from what the task's state shows.
FOLLOWING_A_MISSION = {"period": 1, "budget": 0, "oracle": "events", "distance": "walking"}
# A policy on its own has to remember which rooms and clauses it is done with. Its critic
# cannot tell when a search will end, so that noise is kept out of the advantages and the layers.
KEEPING_TRACK = {"rollout": 32, "gae_lambda": 0.85, "value_weight": 0.2}

STANDALONE = {"memory": 64}
STANDALONE_BUDGET = 3  # times the task's
# A policy that has to search needs to look further ahead, and can get stuck far from its goal.
# Each step then earns little, and a critic has to resolve that.
GUIDING_A_SEARCH = {
    "gamma": 0.995,
    "stall_limit": 200,
    "reward_gain": 10,
    "value_weight": 1,
    "learning_rate": 2.5e-3,
    "entropy": 0.01,
    "least_chance": 0.003,
}


def _with_a_warm_up(given: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """As many of a warm-up's `defaults` as have a use beside the `given` settings."""
    if given.get("shaping", "invariant") != "invariant":
        return {}
    return {**defaults, "pace": "clock"} if given.get("horizon") == 1 else dict(defaults)


def defaults_for(is_grid: bool, given: Mapping[str, Any]) -> dict[str, Any]:
    """Those for the `given` method, and for a policy that stands alone if that is asked for."""
    is_guided = given["method"] == "hybrid"
    own = OFF_THE_GRID if not is_grid else {} if is_guided else PLAIN_PPO_ON_A_GRID
    if given.get("standalone"):
        own = own | STANDALONE
        if is_grid and is_guided:
            own = own | GUIDING_A_SEARCH | _with_a_warm_up(given, PATIENT_WARM_UP)
    return {"steps": STEPS, "method": given["method"], **own}


def defaults_with_facts(given: Mapping[str, Any], distances_teach: bool) -> dict[str, Any]:
    """The further defaults of a run that is guided through `Facts`."""
    warm_up = _with_a_warm_up(given, PATIENT_WARM_UP)
    return WITH_FACTS | warm_up | (WITH_DISTANCES if warm_up and distances_teach else {})


def defaults_with_missions(given: Mapping[str, Any], has_our_captioner: bool) -> dict[str, Any]:
    """The further defaults on BabyAI. Without our subgoals, a policy has to read the mission."""
    if not has_our_captioner:
        return {"observation": "full"}
    if not given.get("standalone"):
        return FOLLOWING_A_MISSION
    return FOLLOWING_A_MISSION | KEEPING_TRACK | _with_a_warm_up(given, {"horizon": 0.98})
