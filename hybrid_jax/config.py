"""The settings of a run. Imports no JAX, so that a mistake is reported at once."""

import math
import reprlib
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import pydantic

from hybrid_jax.errors import InputError, unknown
from hybrid_jax.files import read_yaml
from hybrid_jax.values import Choice, Flag, Maybe, Real, Sweep, Text, Whole, Widths

HORIZON = 0.8  # h at the start of a warm-up, unless another is set
MOST_SCALE = 1e3
MOST_BATCH = 2**26
MOST_LAYOUTS = 100_000
MOST_LANES = 2**16
UNSCHEDULED = (  # PPO's numbers that stay as they are throughout a run
    *("gae_lambda", "clip", "entropy", "least_chance"),
    *("value_weight", "max_grad_norm", "reward_gain"),
)
SWEEPABLE = ("scale", "horizon", "warmup", "learning_rate", "gamma", *UNSCHEDULED)
GUIDE_SETTINGS = (  # those that plain PPO has no use for
    *("guide", "plans", "scores", "calibrate", "distance", "oracle", "period", "budget"),
    *(
        "shaping",
        "scale",
        "patience",
        "embedding_size",
        "show_facts",
        "llm",
        "manual",
        "pace",
        "repair",
        "stall_limit",
    ),
)


def _setting(default: Any, about: str, low: float | None = None, high: float | None = None) -> Any:
    return pydantic.Field(default, description=about, ge=low, le=high)


class Config(pydantic.BaseModel, frozen=True, extra="forbid", defer_build=True):
    """Every setting of a run. A value may be text, as it is in a file or on the command line.

    The defaults here are those of a guided run on a grid. For a setting that you leave out, other
    methods and tasks have defaults of their own, which `Result.config` shows.

    Example:
        config = Config(env="MiniGrid-Unlock-v0", seeds=8).replace(learning_rate="3e-3")
    """

    env: Text = _setting(
        "MiniGrid-DoorKey-6x6-v0",
        "the task's id, or several with commas; MODULE:ID if that module registers it",
    )
    goal: Maybe[Text] = _setting(None, "a milestone of the task, to be its only reward and its end")
    method: Choice[Literal["hybrid", "ppo"]] = _setting(
        "hybrid", "with a guide, or plain PPO; a task with no captioner gets plain PPO"
    )
    standalone: Flag = _setting(
        False, "the policy sees only the task's own observation, and is evaluated with no guide"
    )
    steps: Maybe[Whole] = _setting(
        None, "environment steps per seed; by default, the task's budget", 1, 2e9
    )
    start_from: Maybe[Text] = _setting(None, "a run folder, whose weights to train on from")
    label: Maybe[Text] = _setting(None, "the name of this run's method in reports")
    seeds: Whole = _setting(1, "how many seeds to train", 1, 4096)
    seed: Whole = _setting(0, "the first seed", 0, 2e9)

    guide: Maybe[Text] = _setting(
        None, "a folder written by precompute; by default, the shipped guide"
    )
    llm: Maybe[Text] = _setting(
        None, "with Facts: ollama:MODEL or openai:MODEL, asked for the guide and again on a stall"
    )
    manual: Maybe[Text] = _setting(None, "with Facts: a text file to read in place of their manual")
    plans: Choice[Literal["guide", "scripted", "random", "reversed", "blank", "words"]] = _setting(
        "guide", "a control for the guide's plans, or with Facts for its beliefs"
    )
    scores: Choice[Literal["guide", "scripted", "random", "reversed", "zero"]] = _setting(
        "guide", "a control for the guide's scores"
    )
    calibrate: Maybe[Flag] = _setting(
        None, "make scores fall with distance and span [0, 1]; by default on, but off for a control"
    )
    distance: Choice[Literal["walking", "straight"]] = _setting(
        "walking", "how captions measure distance"
    )
    oracle: Choice[Literal["events", "llm", "mlp"]] = _setting(
        "events", "what says that a subgoal is done"
    )
    period: Whole = _setting(50, "H: replan every this many steps; 0 is never", 0, 1e6)
    budget: Whole = _setting(
        25, "B: replan after this many steps on one subgoal; 0 is never", 0, 1e6
    )
    shaping: Choice[Literal["invariant", "paper", "bonus", "off"]] = _setting(
        "invariant", "the shaping rule"
    )
    scale: Real = _setting(1.0, "c: the potential's greatest value", 0, MOST_SCALE)
    horizon: Maybe[Real] = _setting(
        None, "h at the start of the warm-up; by default 0.8 under invariant shaping, else 1", 0, 1
    )
    warmup: Real = _setting(0.8, "the share of the run after which h is 1", 1e-3, 1)
    pace: Choice[Literal["clock", "evidence"]] = _setting(
        "clock", "`evidence` holds h back until the task is being won"
    )
    repair: Flag = _setting(False, "repair the beliefs from experience; on by default with Facts")
    patience: Real = _setting(
        0.1,
        "the share of the run without progress after which the guide is given up; 0 is never",
        0,
        1,
    )
    stall_limit: Whole = _setting(
        0, "cut a training episode off after this many steps with no new best Φ; 0 is never", 0, 1e6
    )

    observation: Choice[Literal["planes", "symbolic", "full", "own"]] = _setting(
        "planes", "how a grid's view is encoded, or the task's own observation"
    )
    scale_observations: Flag = _setting(False, "standardise each feature by its running moments")
    scale_rewards: Flag = _setting(False, "divide rewards by the running deviation of returns")
    reward_gain: Real = _setting(
        1.0, "the learner multiplies rewards by this, so that its critic fits small ones", 1e-3, 1e3
    )
    embedding_size: Whole = _setting(16, "principal components kept of subgoal embeddings", 0, 384)
    show_facts: Flag = _setting(False, "a control: show the caption's facts to the policy")
    hidden: Widths = _setting((64, 64), "layer widths of the actor and of the critic")
    shared: Flag = _setting(True, "the actor and the critic share those layers")
    memory: Whole = _setting(0, "the width of what the network remembers; 0 is nothing", 0, 4096)

    envs: Whole = _setting(64, "environments per seed", 1, 1e6)
    rollout: Whole = _setting(8, "steps in each environment per update", 1, 1e6)
    epochs: Whole = _setting(1, "passes over each rollout", 1, 1000)
    minibatches: Whole = _setting(4, "gradient steps per pass", 1, 1e6)
    learning_rate: Real = _setting(4e-3, "Adam's step size", 0, 10)
    anneal: Flag = _setting(True, "lower the learning rate linearly to 0")
    gamma: Real = _setting(0.99, "γ: the discount", 0, 0.99999)
    gae_lambda: Real = _setting(0.97, "λ of GAE", 0, 1)
    clip: Real = _setting(0.2, "PPO's clipping range", 1e-6, 10)
    entropy: Real = _setting(0.03, "the entropy bonus's weight", 0, 10)
    least_chance: Real = _setting(
        1e-3, "a discrete action less likely than this is pushed back up; 0 is never", 0, 0.1
    )
    value_weight: Real = _setting(4.0, "the value loss's weight", 0, 1e3)
    max_grad_norm: Real = _setting(0.5, "the gradient's greatest norm", 1e-6, 1e6)
    sweep: Maybe[Sweep] = _setting(
        None, "values to try in every combination, as in 'scale=1,2 entropy=0.01,0.03'"
    )

    layouts: Maybe[Whole] = _setting(
        2048,
        "first states in the training pool; tasks other than grids have none by default",
        1,
        MOST_LAYOUTS,
    )
    eval_episodes: Whole = _setting(256, "episodes in each evaluation, per seed", 1, 1e5)
    eval_every: Whole = _setting(
        0, "steps between evaluations; 0 evaluates at the end only", 0, 2e9
    )
    checkpoint_seconds: Real = _setting(30.0, "the least time between checkpoints", 0, 1e6)
    tensorboard: Flag = _setting(False, "write TensorBoard events too")

    backend: Choice[Literal["fused", "plain"]] = _setting(
        "fused", "`plain` uses none of XLA's internals, and is slower on a CPU"
    )

    def __init__(self, /, **settings: Any) -> None:
        for name in settings.keys() - SETTINGS.keys():
            raise unknown("setting", name, SETTINGS)
        try:
            super().__init__(**settings)
        except pydantic.ValidationError as error:
            raise _explained(error.errors()[0]) from None
        for name, values in (self.sweep or {}).items():
            if name not in SWEEPABLE:
                raise unknown("setting to sweep", name, SWEEPABLE)
            for value in values:
                Config(**{name: value})
        lanes = self.seeds * math.prod(map(len, (self.sweep or {}).values()))
        if lanes > MOST_LANES:
            raise InputError(f"seeds × sweep points is {lanes}, and can be at most {MOST_LANES}")
        if {"envs", "rollout", "minibatches"} <= self.model_fields_set:
            self._check_batch()

    def _check_batch(self) -> None:
        if self.batch > MOST_BATCH:
            raise InputError(f"envs × rollout is {self.batch}, and can be at most {MOST_BATCH}")
        if self.batch % self.minibatches:
            divisors = [n for n in range(1, 2 * self.minibatches) if self.batch % n == 0]
            nearest = min(divisors, key=lambda n: abs(n - self.minibatches))
            raise InputError(
                f"minibatches must divide envs × rollout = {self.batch}; try {nearest}"
            )

    @property
    def batch(self) -> int:
        """The environment steps of one update."""
        return self.envs * self.rollout

    @property
    def updates(self) -> int:
        assert self.steps is not None
        return max(1, self.steps // self.batch)

    @property
    def warms_up(self) -> bool:
        return self.method == "hybrid" and self.shaping == "invariant"

    @property
    def first_horizon(self) -> float:
        """h at the start of training."""
        return (HORIZON if self.warms_up else 1.0) if self.horizon is None else self.horizon

    @property
    def given(self) -> dict[str, Any]:
        """The settings that were set, and not left to their defaults."""
        return {name: value for name, value in self if name in self.model_fields_set}

    def replace(self, /, **settings: Any) -> "Config":
        """A copy in which `settings` override these."""
        return Config(**self.given | settings)

    def filled(self, defaults: Mapping[str, Any]) -> "Config":
        """A copy with every setting set: as given, or else from `defaults`, or else as here."""
        # For these, None asks for the default.
        given = {k: v for k, v in self.given.items() if v or k not in ("steps", "layouts", "label")}
        return Config(**dict(Config()) | dict(defaults) | given)

    @classmethod
    def load(cls, path: str | Path) -> "Config":
        """The settings of a YAML file."""
        settings = read_yaml(path)
        try:
            return cls(**settings)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None


SETTINGS = Config.model_fields


def choices_of(name: str) -> tuple[str, ...]:
    """The values of a setting that is one of a few words, or else nothing."""
    kind = SETTINGS[name].annotation
    if bool in (kind, *(getattr(arm, "__origin__", arm) for arm in typing.get_args(kind))):
        return "true", "false"
    return typing.get_args(kind) if typing.get_origin(kind) is Literal else ()


def _explained(error: Any) -> InputError:
    """One of pydantic's errors as a line that names the cause and the fix."""
    name, value, shown = str(error["loc"][0]), error["input"], reprlib.repr(error["input"])
    if choices := choices_of(name):
        return unknown(f"value of {name}", value, choices)
    if error["type"] == "value_error":
        return InputError(f"{name} {error['ctx']['error']}, not {shown}")
    bounds = [getattr(rule, "ge", getattr(rule, "le", None)) for rule in SETTINGS[name].metadata]
    low, high = (bound for bound in bounds if bound is not None)
    is_whole = "int" in repr(SETTINGS[name].annotation)
    nearest = min(max(round(float(value)) if is_whole else float(value), low), high)
    what = "a whole number" if is_whole else "a number"
    return InputError(
        f"{name} must be {what} from {low:g} to {high:g}, not {float(value):.12g}; try {nearest:g}"
    )
