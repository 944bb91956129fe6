"""`start_from`: a new run that begins with another run's weights."""

from typing import Any

import jax
import numpy as np

from hybrid_jax.config import Config
from hybrid_jax.errors import InputError
from hybrid_jax.storage.folder import RunFolder
from hybrid_jax.storage.trees import weights_in
from hybrid_jax.training.lanes import sweep_points
from hybrid_jax.training.restoring import last_weights


def inherited_record(config: Config, resumed: RunFolder | None) -> dict[str, Any]:
    """What a run takes over from the record of the task that its first weights were trained on."""
    if not config.start_from:
        return {}
    record = (resumed or RunFolder(config.start_from)).task
    return {"kinds": record["kinds"]} if "kinds" in record else {}


def first_weights(config: Config, shapes: Any) -> Any:
    """For each lane, the weights that it starts from. `shapes` are those of the run's own."""
    assert config.start_from is not None
    folder = RunFolder(config.start_from)
    earlier = folder.config
    _, arrays = last_weights(folder)
    try:
        params = weights_in(arrays, shapes)
    except InputError:
        raise InputError(
            f"the weights of {folder.path} do not fit this run: it needs the same network, "
            "observations and actions, and unless it stands alone, subgoals of the same width"
        ) from None
    points, earlier_points = sweep_points(config), sweep_points(earlier)
    if len(earlier_points) > 1 and points != earlier_points:
        raise InputError(f"{folder.path} is a sweep, so a run from it needs the same sweep")
    seeds = (config.seed + np.arange(config.seeds) - earlier.seed) % earlier.seeds
    rows = np.arange(len(points))[:, None] % len(earlier_points) * earlier.seeds + seeds
    return jax.tree.map(lambda leaf: leaf[rows.ravel()], params)
