"""Short names for methods, from the settings in which they differ."""

import collections
from collections.abc import Sequence
from typing import Any

from hybrid_jax.config import Config
from hybrid_jax.defaults import defaults_for

MOST_NAMED = 3  # a name lists more settings than this only if it needs them to be told apart

type Traits = dict[str, Any]  # all that makes a method: its label, settings, objects and guide


def differing(methods: Sequence[Traits]) -> list[str]:
    """The names of the traits that are not the same in all of these methods."""
    names = dict.fromkeys(name for traits in methods for name in traits)
    return [name for name in names if len({traits.get(name) for traits in methods}) > 1]


def setting(name: str, traits: Traits) -> str:
    """One trait, written as on the command line."""
    value = traits.get(name)
    return f"{name}={','.join(map(str, value)) if isinstance(value, tuple) else value}"


def _enough_to_tell_apart(methods: Sequence[Traits], names: Sequence[str]) -> list[str]:
    """Those of `names` that tell more methods apart than the ones before them do."""
    chosen: list[str] = []
    kinds = 1
    for name in names:
        count = len({tuple(traits.get(n) for n in (*chosen, name)) for traits in methods})
        if count > kinds:
            chosen, kinds = [*chosen, name], count
    return chosen


def name_methods(methods: Sequence[Traits]) -> list[str]:
    """A different name for each of these different methods.

    A name is the label, or else `hybrid` or `ppo`. Methods that would share one add those of their
    settings that differ among them and are not the defaults.
    """
    namesakes: dict[str, dict[int, Traits]] = collections.defaultdict(dict)
    for i, traits in enumerate(methods):
        namesakes[traits["label"] or traits["method"]][i] = traits
    names = [""] * len(methods)
    for stem, members in namesakes.items():
        varied = [name for name in differing(list(members.values())) if name != "label"]
        needed = _enough_to_tell_apart(list(members.values()), varied)
        for i, traits in members.items():
            is_grid = traits["observation"] != "own"
            default = Config().filled(
                defaults_for(is_grid, {"method": traits["method"]}) | {"steps": None}
            )
            changed = [
                name
                for name in varied
                if name == "method" or traits.get(name) not in (None, getattr(default, name, None))
            ]
            shown = changed if len(changed) <= MOST_NAMED else [n for n in changed if n in needed]
            words = [stem, *(setting(name, traits) for name in shown)]
            if len(shown) < len(changed):
                words.append(f"(+{len(changed) - len(shown)} more)")
            if traits["steps"] and "steps" not in shown:  # an unequal budget is never left unsaid
                words.append(setting("steps", traits))
            names[i] = " ".join(words)
    if len(set(names)) < len(names):  # as when a label spells another method's name
        return [f"{name} ({number})" for number, name in enumerate(names, 1)]
    return names
