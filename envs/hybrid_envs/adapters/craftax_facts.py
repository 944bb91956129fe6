"""What can be seen in Craftax-Classic: its achievement flags, and what its observation shows."""

import dataclasses
from pathlib import Path
from typing import Any

from craftax.craftax_classic.envs.craftax_state import Inventory
from craftax.craftax_classic.renderer import render_craftax_symbolic
from jaxtyping import Array

from hybrid_envs.adapters.craftax_task import PLACES, achievements
from hybrid_envs.adapters.craftax_view import FARTHEST, distance_to, view_of
from hybrid_envs.facts import Facts

HOLDINGS = tuple(field.name.replace("_", " ") for field in dataclasses.fields(Inventory))


def _holdings(state: Any) -> dict[str, Array]:
    return dict(zip(HOLDINGS, view_of(render_craftax_symbolic(state)).inventory, strict=True))


def _distances(state: Any) -> dict[str, Array]:
    view = view_of(render_craftax_symbolic(state))
    return {name: distance_to(view, kind) for name, kind in PLACES.items()}


FACTS = Facts(
    milestones=achievements,
    holdings=_holdings,
    distances=_distances,
    span=FARTHEST,
    manual=Path(__file__).with_name("craftax_manual.txt").read_text(encoding="utf-8"),
)
