"""When each family of tasks is won or lost: (layouts, before, action, after) -> (won, lost)."""

from collections.abc import Callable

import jax.numpy as jnp
from jaxtyping import Array, Bool

from hybrid_envs.minigrid import cells, rules
from hybrid_envs.minigrid.cells import kind
from hybrid_envs.minigrid.world import (
    CARRIED,
    FIRST_GATE,
    SECOND,
    TARGET,
    Layouts,
    World,
    carried,
    contents,
    manhattan,
    thing_in_role,
)

type Verdict = tuple[Bool[Array, ""], Bool[Array, ""] | bool]
type Ending = Callable[[Layouts, World, Array, World], Verdict]


def on_goal(layouts: Layouts, before: World, action: Array, after: World) -> Verdict:
    underfoot = kind(contents(layouts, after, after.position))
    return underfoot == cells.GOAL, underfoot == cells.LAVA


def on_pickup(layouts: Layouts, before: World, action: Array, after: World) -> Verdict:
    return thing_in_role(layouts, after, TARGET)[1] == CARRIED, False


def on_first_pickup(layouts: Layouts, before: World, action: Array, after: World) -> Verdict:
    """Anything of the target's kind and colour wins; anything else loses."""
    won = carried(after) == thing_in_role(layouts, after, TARGET)[0]
    return won, (carried(after) > 0) & ~won


def on_open(layouts: Layouts, before: World, action: Array, after: World) -> Verdict:
    return kind(thing_in_role(layouts, after, TARGET)[0]) == cells.OPEN, False


def on_open_in_order(layouts: Layouts, before: World, action: Array, after: World) -> Verdict:
    opened, _ = on_open(layouts, before, action, after)
    in_order = kind(thing_in_role(layouts, before, FIRST_GATE)[0]) == cells.OPEN
    return opened & in_order, opened & ~in_order


def on_done(layouts: Layouts, before: World, action: Array, after: World) -> Verdict:
    """`done` beside the target wins; `done` elsewhere, or any `toggle`, loses."""
    beside = manhattan(layouts, after.position, thing_in_role(layouts, after, TARGET)[1]) == 1
    won = (action == rules.DONE) & beside
    return won, (action >= rules.TOGGLE) & ~won


def on_drop(layouts: Layouts, before: World, action: Array, after: World) -> Verdict:
    """The target put in one of the eight cells around the second thing wins.

    Any other try at putting it down loses, as does picking up anything else.
    """
    what, where = thing_in_role(layouts, after, TARGET)
    second = thing_in_role(layouts, after, SECOND)[1]
    gaps = jnp.array(layouts.size.coordinates(where)) - jnp.array(layouts.size.coordinates(second))
    drops = (action == rules.DROP) & (carried(before) > 0)
    won = drops & (where >= 0) & (second >= 0) & (jnp.abs(gaps).max() <= 1)
    return won, (drops & ~won) | ((carried(after) > 0) & (carried(after) != what))


def on_choice(layouts: Layouts, before: World, action: Array, after: World) -> Verdict:
    """A step to beside the target wins, and one to beside the second thing loses."""

    def is_beside(role: int) -> Bool[Array, ""]:
        return manhattan(layouts, after.position, thing_in_role(layouts, after, role)[1]) == 1

    return is_beside(TARGET), is_beside(SECOND)
