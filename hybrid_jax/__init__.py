"""LLM-guided PPO with policy-invariant reward shaping, in one jitted JAX loop."""

import importlib
from typing import Any

# Loaded on first use, so that the command line starts without JAX.
_HOMES = {
    "Config": "config",
    "audit": "authoring.auditing",
    "certify": "exact.certificate",
    "connect": "language.clients",
    "evaluate": "analysis.evaluation",
    "load_agent": "analysis.agent",
    "load_policy": "analysis.policy",
    "make_gymnax": "training.gymnax_env",
    "make_train": "training.pure",
    "precompute": "authoring.precomputing",
    "report": "analysis.reporting",
    "solve": "exact.solver",
    "train": "training.train",
    "verify": "exact.table1",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
