"""The settings of a run. Imports no JAX, so that a mistake is reported at once."""

import dataclasses
import math
import numbers
import os
import re
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from hybrid_jax.errors import InputError, unknown
from hybrid_jax.files import read_yaml

MOST_BATCH = 2**26
MOST_LANES = 2**16
SWEEPABLE = (
    "scale",
    "horizon",
    "warmup",
    "learning_rate",
    "gamma",
    "gae_lambda",
    "clip",
    "entropy",
    "value_weight",
    "max_grad_norm",
)


def _setting(default: Any, about: str, low: float = 0, high: float = 1e6) -> Any:
    return dataclasses.field(default=default, metadata={"about": about, "range": (low, high)})


@dataclasses.dataclass(frozen=True)
class Config:
    """Every setting. A value may be given as text, as it is in a file or on the command line."""

    env: str = _setting("MiniGrid-DoorKey-6x6-v0", "the task's id")
    method: Literal["hybrid", "ppo"] = _setting("hybrid", "with a guide, or plain PPO")
    steps: int | None = _setting(
        None, "environment steps per seed; by default, the task's budget", 1, 2e9
    )
    label: str | None = _setting(None, "the name of this run's method in reports")
    seeds: int = _setting(1, "how many seeds to train", 1, 4096)
    seed: int = _setting(0, "the first seed", 0, 2e9)

    guide: str | None = _setting(
        None, "a folder written by precompute; by default, the shipped guide"
    )
    plans: Literal["guide", "scripted", "random", "reversed"] = _setting(
        "guide", "a control for the guide's plans"
    )
    scores: Literal["guide", "scripted", "random", "reversed", "zero"] = _setting(
        "guide", "a control for the guide's scores"
    )
    calibrate: bool | None = _setting(
        None, "make scores fall with distance and span [0, 1]; by default on, but off for a control"
    )
    distance: Literal["walking", "straight"] = _setting("walking", "how captions measure distance")
    oracle: Literal["events", "llm", "mlp"] = _setting("events", "what says that a subgoal is done")
    period: int = _setting(50, "H: replan every this many steps; 0 is never")
    budget: int = _setting(25, "B: replan after this many steps on one subgoal; 0 is never")
    shaping: Literal["invariant", "paper", "bonus", "off"] = _setting(
        "invariant", "the shaping rule"
    )
    scale: float = _setting(1.0, "c: the potential's greatest value", 0, 1e3)
    horizon: float | None = _setting(
        None, "h at the start of the warm-up; by default 0.8 under invariant shaping, else 1", 0, 1
    )
    warmup: float = _setting(0.8, "the share of the run after which h is 1", 1e-3, 1)
    patience: float = _setting(
        0.1,
        "the share of the run without progress after which the guide is given up; 0 is never",
        0,
        1,
    )

    observation: Literal["planes", "symbolic"] = _setting("planes", "how the view is encoded")
    embedding_size: int = _setting(16, "principal components kept of subgoal embeddings", 0, 384)
    show_facts: bool = _setting(False, "a control: show the caption's facts to the policy")
    hidden: tuple[int, ...] = _setting(
        (64, 64), "layer widths of the actor and of the critic", 1, 16384
    )

    shared: bool = _setting(True, "the actor and the critic share those layers")

    envs: int = _setting(64, "environments per seed", 1)
    rollout: int = _setting(8, "steps in each environment per update", 1)
    epochs: int = _setting(1, "passes over each rollout", 1, 1000)
    minibatches: int = _setting(4, "gradient steps per pass", 1)
    learning_rate: float = _setting(4e-3, "Adam's step size", 0, 10)
    anneal: bool = _setting(True, "lower the learning rate linearly to 0")
    gamma: float = _setting(0.99, "γ: the discount", 0, 0.99999)
    gae_lambda: float = _setting(0.97, "λ of GAE", 0, 1)
    clip: float = _setting(0.2, "PPO's clipping range", 1e-6, 10)
    entropy: float = _setting(0.03, "the entropy bonus's weight", 0, 10)
    value_weight: float = _setting(4.0, "the value loss's weight", 0, 1e3)
    max_grad_norm: float = _setting(0.5, "the gradient's greatest norm", 1e-6)
    sweep: Mapping[str, tuple[float, ...]] | None = _setting(
        None, "values to try in every combination, as in 'scale=1,2 entropy=0.01,0.03'"
    )

    layouts: int = _setting(2048, "first states in the training pool", 1, 1e5)
    eval_episodes: int = _setting(256, "episodes in each evaluation, per seed", 1, 1e5)
    eval_every: int = _setting(0, "steps between evaluations; 0 evaluates at the end only", 0, 2e9)
    checkpoint_seconds: float = _setting(30.0, "the least time between checkpoints")
    tensorboard: bool = _setting(False, "write TensorBoard events too")

    def __post_init__(self) -> None:
        for name, field in SETTINGS.items():
            object.__setattr__(self, name, _read(name, getattr(self, name), field.type))
        if self.batch > MOST_BATCH:
            raise InputError(f"envs × rollout is {self.batch}, and can be at most {MOST_BATCH}")
        lanes = self.seeds * math.prod(map(len, (self.sweep or {}).values()))
        if lanes > MOST_LANES:
            raise InputError(f"seeds × sweep points is {lanes}, and can be at most {MOST_LANES}")
        if self.batch % self.minibatches:
            divisors = [n for n in range(1, 2 * self.minibatches) if self.batch % n == 0]
            nearest = min(divisors, key=lambda n: abs(n - self.minibatches))
            raise InputError(
                f"minibatches must divide envs × rollout = {self.batch}; try {nearest}"
            )

    @property
    def batch(self) -> int:
        return self.envs * self.rollout

    def replace(self, **settings: Any) -> "Config":
        for name in settings.keys() - SETTINGS.keys():
            raise unknown("setting", name, SETTINGS)
        return dataclasses.replace(self, **settings)

    @classmethod
    def load(cls, path: str | Path) -> "Config":
        """The settings of a YAML file, over the defaults."""
        settings = read_yaml(path)
        try:
            return cls().replace(**settings)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None


SETTINGS = {field.name: field for field in dataclasses.fields(Config)}
_FLAGS = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(("false", "no", "off"), False)


def _read(name: str, value: Any, kind: Any) -> Any:
    """`value` as the type `kind`, within the range of the setting `name`."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    value = os.fspath(value) if isinstance(value, Path) else value
    value = value.strip() if isinstance(value, str) else value
    if type(None) in arguments:
        empty = value is None or (
            isinstance(value, str) and value.lower() in ("", "~", "null", "none")
        )
        return None if empty else _read(name, value, arguments[0])
    if origin is Literal or kind is bool:
        choices: dict[str, Any] = (
            _FLAGS if kind is bool else {choice: choice for choice in arguments}
        )
        if str(value).lower() not in choices:
            raise unknown(f"value of {name}", value, choices)
        return choices[str(value).lower()]
    if origin is tuple:
        items = re.findall(r"[^\s,\[\]]+", value) if isinstance(value, str) else value
        items = [items] if isinstance(items, numbers.Real) else items
        if isinstance(items, Mapping) or items is None or not len(items):
            raise InputError(f"{name} must be a list of numbers, not {value!r}")
        return tuple(_read(name, item, arguments[0]) for item in items)
    if origin is Mapping:
        return _read_sweep(value)
    if kind is str:
        if not isinstance(value, str):
            raise InputError(f"{name} must be text, not {value!r}")
        return value
    return _read_number(name, value, kind)


def _read_sweep(value: Any) -> dict[str, tuple[float, ...]] | None:
    if isinstance(value, str):
        pairs = [part.partition("=")[::2] for part in re.split(r"\s+(?=\w+=)", value)]
        value = dict(pairs) if len(dict(pairs)) == len(pairs) else value
    if not isinstance(value, Mapping):
        raise InputError(f"sweep must give each setting once, with a list of values, not {value!r}")
    for name in value.keys() - set(SWEEPABLE):
        raise unknown("setting to sweep", name, SWEEPABLE)
    return {name: _read(name, values, tuple[float, ...]) for name, values in value.items()} or None


def _read_number(name: str, value: Any, kind: type) -> float:
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{name} must be a number, written like 1000, 0.5 or 3e-4, not {value!r}")
    low, high = SETTINGS[name].metadata["range"]
    nearest = min(max(round(number) if kind is int else number, low), high)
    if number != nearest:
        what = "a whole number" if kind is int else "a number"
        raise InputError(
            f"{name} must be {what} from {low:g} to {high:g}, not {value}; try {nearest:g}"
        )
    return kind(number)
