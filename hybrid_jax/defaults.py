"""The settings that a run gets where the user gives none. `Config` has a guided grid run's."""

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


def defaults_for(is_grid: bool, method: str) -> dict[str, Any]:
    own = OFF_THE_GRID if not is_grid else PLAIN_PPO_ON_A_GRID if method == "ppo" else {}
    return {"steps": STEPS, "method": method, **own}
