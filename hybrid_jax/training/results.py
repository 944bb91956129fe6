"""A final evaluation, as summaries and `evaluate` report it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from jaxtyping import Float

from hybrid_jax.guidance.environment import REACHED, by_part
from hybrid_jax.storage.metrics import rounded
from hybrid_jax.storage.versions import Version


def crafter_score(rates: Float[np.ndarray, "milestone ..."]) -> Float[np.ndarray, "..."]:
    """exp(mean log(1 + the percentage of episodes that reach a milestone)) − 1."""
    return np.expm1(np.log1p(100 * rates).mean(axis=0))


def reported(evaluation: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """Each lane's means. Milestones are gathered under one key, and so are several tasks."""
    means = rounded(evaluation)
    names = [name for name in means if name.startswith(REACHED)]
    milestones = {name.removeprefix(REACHED): means.pop(name) for name in names}
    by_task: dict[str, Any] = {}
    for name in list(means):
        if part := by_part(name):
            by_task.setdefault(part[1], {"success": None})[part[0]] = means.pop(name)
    results: dict[str, Any] = {"success": None} | means | ({"by_task": by_task} if by_task else {})
    if milestones:
        score = crafter_score(np.array(list(milestones.values())))
        results |= {"milestones": milestones} | rounded({"crafter_score": score})
    return results


def final_plans(versions: list[Version]) -> dict[str, Any]:
    """For a run that repairs its guides, each lane's last plan and how many repairs led to it."""
    last = dict(sorted({version["lane"]: version for version in versions}.items())).values()
    plans = {"final_plans": [v["plan"] for v in last], "repairs": [v["version"] for v in last]}
    return plans if versions else {}
