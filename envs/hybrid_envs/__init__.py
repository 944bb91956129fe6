"""Tasks in JAX, and facts about their states. Knows no language model and no learner."""

import importlib
from typing import Any

# Loaded on first use, so that the protocols can be imported without any simulator.
_HOMES = {
    "Box": "spaces",
    "Caption": "captions",
    "Checklist": "checklist",
    "Discrete": "spaces",
    "Facts": "facts",
    "IDS": "minigrid.ids",
    "Outcome": "task",
    "Task": "task",
    "TaskError": "errors",
    "check_task": "using",
    "make": "using",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
