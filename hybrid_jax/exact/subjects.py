"""What a certificate is about: the guided task of some settings, or of a stored run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hybrid_jax.assembly import OBJECTS, assemble, configure, with_trained_oracle
from hybrid_jax.config import Config
from hybrid_jax.conflicts import check_suits_missions
from hybrid_jax.errors import InputError
from hybrid_jax.guidance import shaping
from hybrid_jax.guidance.believing import Believing
from hybrid_jax.guidance.guided import Guided
from hybrid_jax.guidance.instructed import Instructed
from hybrid_jax.training.lanes import lanes_of
from hybrid_jax.training.restoring import FEW_EPISODES, restore

DRAWS = 20_000  # reset seeds: enough to meet all 816 first states of DoorKey-6x6
FREE_FOR_A_RUN = ("seed", "period", "budget", "shaping", "scale", "gamma", "layouts")

type Subject = tuple[Config, Guided, dict[str, Any]]  # the last says what made the guide


def _without_counters(guided: Guided) -> dict[str, int]:
    """Settings under which no replan counter multiplies the states. A period of 1 has none."""
    period = int(isinstance(guided, Believing | Instructed))
    return {"period": period, "budget": 0, "layouts": DRAWS}


def _check(config: Config) -> None:
    if config.method != "hybrid":
        raise InputError("plain PPO has no shaping to certify; use method hybrid")
    if swept := sorted({"gamma", "scale"} & set(config.sweep or ())):
        raise InputError(f"a certificate is for one value of {swept[0]}; take it out of the sweep")


def of_settings(base: Config | str | Path | None, settings: Mapping[str, Any]) -> Subject:
    config, parts = configure(base or Config(budget=0, layouts=DRAWS), settings)
    _check(config)
    guided, recording = assemble(config, parts)
    assert recording is not None
    if not base and "period" not in settings:
        config = config.replace(period=_without_counters(guided)["period"])
    return config, with_trained_oracle(config, guided)[0], recording.sources


def of_run(run: str | Path, settings: Mapping[str, Any]) -> Subject:
    """The guide of a run's last checkpoint, for one seed at the first point of any sweep."""
    objects = {name: value for name, value in settings.items() if name in OBJECTS}
    asked = Config(**{name: value for name, value in settings.items() if name not in OBJECTS}).given
    if fixed := [name for name in asked if name not in FREE_FOR_A_RUN]:
        raise InputError(f"a run is certified with its own {fixed[0]}; leave that out")
    restored = restore(run, objects, FEW_EPISODES, layouts=asked.get("layouts") or DRAWS)
    first = {name: values[0] for name, values in (restored.config.sweep or {}).items()}
    seeds = [lane["seed"] for lane in lanes_of(restored.config)]
    config = restored.config.replace(sweep=None, **first | asked)
    _check(config)
    if isinstance(restored.program.env.guided, Instructed):
        check_suits_missions(config)
    if config.seed not in seeds:
        raise InputError(f"{run} has seeds {seeds[0]} to {seeds[-1]}")
    guided = restored.guided(seeds.index(config.seed)).replace(form=shaping.FORMS[config.shaping])
    assert restored.recording is not None and guided.guide is not None
    sources = restored.recording.sources
    if guided.guide.recipes is not None and (repairs := int(guided.guide.recipes.version)):
        sources["plans"] += f", after {repairs} repairs by seed {config.seed}"
    return config.replace(**_without_counters(guided) | asked), guided, sources
