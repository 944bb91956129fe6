"""Reading Farama's own observations as a grid task's."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, UInt8

from hybrid_envs.errors import TaskError
from hybrid_envs.interface import Interface
from hybrid_envs.minigrid import cells, rules
from hybrid_envs.minigrid.encodings import ENCODINGS
from hybrid_envs.minigrid.full_view import FULL, FullView
from hybrid_envs.minigrid.missions import (
    MENTIONS,
    MOST_WORDS,
    NOUNS,
    Mission,
    is_called,
    word_codes,
)
from hybrid_envs.spaces import Discrete

# How `planes` can tell what to mark: by one of the mission's mentions, or by a noun.
type Naming = int | str


def _marked(naming: Naming, codes: Any, words: Any) -> Bool[Array, "cell"]:
    return (
        is_called(naming, codes)
        if isinstance(naming, str)
        else Mission.of(words).names(codes)[naming]
    )


def naming_of(things: np.ndarray, told: np.ndarray, missions: Sequence[str]) -> Naming:
    """The way to mark, in each of these episodes, just the things that are like `told`."""
    words = np.array([word_codes(mission) for mission in missions])
    for naming in (*NOUNS, *range(MENTIONS)):
        marked = jax.vmap(_marked, (None, 0, 0))(naming, things, words)
        if np.array_equal(marked, (things == told[:, None]) & (things > 0)):
            return naming
    raise TaskError(
        "`observation: planes` marks the target, which this task's mission does not give away; "
        "for a policy that needs only observations, train with `observation: full`"
    )


def view_in(image: UInt8[Array, "column row 3"]) -> Int[Array, "column row"]:
    return cells.encode(*jnp.moveaxis(image.astype(jnp.int32), -1, 0))


class GridInterface(Interface):
    """Takes Farama's dict. Where the image is all that is read, that will do alone."""

    read_mission = staticmethod(word_codes)

    def __init__(
        self, width: int, observation: str, kinds: Sequence[int] = (), naming: Naming | None = None
    ) -> None:
        self._width, self._naming = width, naming
        self._encoding = None if observation == FULL else ENCODINGS[observation](tuple(kinds))
        example = {"image": jax.ShapeDtypeStruct((width, width, 3), np.uint8)}
        if observation == FULL:
            example["direction"] = jax.ShapeDtypeStruct((), np.int32)
        if observation == FULL or isinstance(naming, int):
            example["mission"] = jax.ShapeDtypeStruct((MOST_WORDS,), np.uint32)
        features = self._encoding.unpack if self._encoding else FullView.features
        super().__init__(example, Discrete(len(rules.ACTION_NAMES)), features)

    def numbers(self, observation: Any) -> dict[str, Any]:
        given = observation if isinstance(observation, Mapping) else {"image": observation}
        if missing := sorted(self.example.keys() - given.keys()):
            raise TaskError(
                f"this policy reads the {' and '.join(missing)} too; pass MiniGrid's whole "
                "observation, with no wrapper such as ImgObsWrapper"
            )
        numbers = {name: given[name] for name in self.example}
        if isinstance(mission := numbers.get("mission"), str):
            numbers["mission"] = self.read_mission(mission)
        elif mission is not None and isinstance(mission[0], str):
            numbers["mission"] = np.array([self.read_mission(each) for each in mission])
        return numbers

    def check(self, numbers: Mapping[str, Any]) -> None:
        if (numbers["image"] > cells.TRIPLES.max(axis=0)).any():
            raise TaskError(
                "the image is not the agent's own view; pass it with no wrapper such as "
                "FullyObsWrapper or SymbolicObsWrapper"
            )
        if np.any(np.asarray(numbers.get("direction", 0)) // 4):
            raise TaskError("the direction has to be 0, 1, 2 or 3")

    def observe(self, numbers: Mapping[str, Array]) -> Any:
        view = view_in(numbers["image"])
        if self._encoding is None:
            return FullView.of(view, numbers["direction"], Mission.of(numbers["mission"]))
        codes, sought = view.ravel(), jnp.int32(0)
        if self._naming is not None:
            sought = (codes * _marked(self._naming, codes, numbers.get("mission"))).max()
        return self._encoding.pack(codes, sought)

    @property
    def record(self) -> dict[str, Any] | None:
        return None if self._encoding else {"kind": "minigrid", "width": self._width}
