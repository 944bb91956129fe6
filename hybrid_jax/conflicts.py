"""Settings that cannot all take effect. What a user passes is honoured or refused."""

from collections.abc import Collection, Mapping
from typing import Any

from hybrid_jax.config import GUIDE_SETTINGS, SETTINGS, Config
from hybrid_jax.defaults import FOLLOWING_A_MISSION
from hybrid_jax.errors import InputError

# For each Python object, the settings whose work it takes over.
REPLACED = {"network": ("hidden", "shared", "memory"), "planner": ("plans",), "scorer": ("scores",)}
# Flags say which milestone is done and which is to do, and beliefs make the plans.
NOT_WITH_FACTS = ("oracle", "planner", "embedder", "embedding_size")
OF_THE_PROBLEM = ("env", "goal", "method", "shaping")
# These shape a network and what it reads.
OF_THE_NETWORK = (
    *("standalone", "observation", "scale_observations", "hidden", "shared", "memory"),
    *("embedding_size", "show_facts"),
)


def inherited(earlier: Config, options: Config) -> dict[str, Any]:
    """The defaults of a run that starts from the weights of an `earlier` one.

    On the same task and with the same method, those are its settings. Otherwise they are the ones
    that its network needs.
    """
    for name in OF_THE_NETWORK:
        if options.given.get(name, own := getattr(earlier, name)) != own:
            raise InputError(
                f"{options.start_from} has {name}: {own}, which its weights need; leave that out"
            )
    now = earlier.model_copy(update=options.given)
    if all(getattr(now, name) == getattr(earlier, name) for name in OF_THE_PROBLEM):
        kept = SETTINGS.keys() - {"label", "start_from"}
    else:
        kept = {*OF_THE_NETWORK, "seed", "seeds", "sweep"}
        kept |= {"goal"} if now.env == earlier.env else set()
        kept |= set() if earlier.standalone else {"method"}
    return {name: getattr(earlier, name) for name in kept}


def overridden(base: Config, options: Config) -> Config:
    """`base` under `options`. An option also ends a sweep of its setting, and `ppo` the guide."""
    if both := options.given.keys() & (options.sweep or {}).keys():
        raise InputError(f"{min(both)} is both set and swept; give one or the other")
    dropped = GUIDE_SETTINGS if options.method == "ppo" and base.method != "ppo" else ()
    kept = {name: value for name, value in base.given.items() if name not in dropped}
    if base.sweep:
        ended = {*dropped, *options.given}
        kept["sweep"] = {name: row for name, row in base.sweep.items() if name not in ended} or None
    return Config(**kept | options.given)


def check_objects(objects: Mapping[str, Any], options: Config) -> None:
    for name, replaced in REPLACED.items():
        idle = [setting for setting in replaced if setting in options.given]
        if idle and objects.get(name) is not None:
            raise InputError(f"{name}= takes the place of the setting {idle[0]}; pass only one")


def check_all_count(config: Config, objects: Mapping[str, Any], has_facts: bool) -> None:
    """Refuses a new run's settings and objects that could make no difference to it."""
    swept = config.sweep or {}
    changed = [name for name, value in config if value != SETTINGS[name].default or name in swept]
    changed += [name for name, value in objects.items() if value is not None]
    if config.method == "ppo":
        refuse_unused("plain PPO", changed, (*GUIDE_SETTINGS, "planner", "scorer", "embedder"))
    elif has_facts:
        refuse_unused("a run with Facts", changed, NOT_WITH_FACTS)
        if config.plans == "scripted":
            raise InputError("no solver knows a task that Facts describe; use plans: blank")
        if config.guide and not config.repair:
            refuse_unused("a stored guide that is not repaired", changed, ["llm"])
        if not (config.guide or config.llm or config.plans == "words"):
            refuse_unused("a run with neither a guide nor an llm", changed, ["manual"])
    elif config.llm or config.manual:
        asked = "llm" if config.llm else "manual"
        raise InputError(f"{asked} needs Facts as the captioner; precompute any other guide")
    elif config.repair or config.plans in ("blank", "words"):
        asked = "repair" if config.repair else f"plans: {config.plans}"
        raise InputError(f"{asked} works on beliefs, so it needs Facts as the captioner")
    if config.standalone:
        refuse_unused("a policy that stands alone", changed, ["show_facts"])
        if config.oracle != "mlp":
            refuse_unused("a policy that stands alone", changed, ["embedding_size", "embedder"])
    if config.shaping == "off":
        refuse_unused("shaping: off", changed, ["scale"])
    if config.first_horizon == 1 and "horizon" not in swept:
        refuse_unused("a run whose horizon is 1", changed, ["warmup", "pace"])


def check_suits_missions(config: Config) -> None:
    for name, value in FOLLOWING_A_MISSION.items():
        if getattr(config, name) != value:
            raise InputError(
                f"on BabyAI, {name} can only be {value}, as the plan is looked up at every step "
                "from the way that is open; leave it out"
            )


def refuse_unused(what: str, given: Collection[str], unused: Collection[str]) -> None:
    if idle := [name for name in given if name in unused]:
        raise InputError(f"{what} has no use for {idle[0]}; leave it out")
