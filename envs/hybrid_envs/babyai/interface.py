"""Reading BabyAI's own observations as `observation: full`."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from jaxtyping import Array

from hybrid_envs.babyai.full_view import MissionView
from hybrid_envs.babyai.instructions import CLAUSES, WORDS, parse
from hybrid_envs.minigrid.full_view import FULL
from hybrid_envs.minigrid.interface import GridInterface, view_in


class MissionInterface(GridInterface):
    read_mission = staticmethod(parse)

    def __init__(self, width: int) -> None:
        super().__init__(width, FULL)
        self.example["mission"] = jax.ShapeDtypeStruct((CLAUSES, len(WORDS)), np.int32)
        self.features = MissionView.features

    def observe(self, numbers: Mapping[str, Array]) -> Any:
        return MissionView.of(view_in(numbers["image"]), numbers["direction"], numbers["mission"])

    @property
    def record(self) -> dict[str, Any]:
        return {"kind": "babyai", "width": self._width}
