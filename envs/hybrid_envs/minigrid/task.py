"""A grid world as a task: MiniGrid's rules on a pool of layouts."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int, PRNGKeyArray, UInt8

from hybrid_envs.fusion import once
from hybrid_envs.minigrid import cells, endings, rules
from hybrid_envs.minigrid.encodings import ENCODINGS, Encoding
from hybrid_envs.minigrid.full_view import FULL, FullView
from hybrid_envs.minigrid.readable import ReadableWorld
from hybrid_envs.minigrid.view import view
from hybrid_envs.minigrid.world import Layouts, World, carried, contents, thing_in_role
from hybrid_envs.spaces import Discrete
from hybrid_envs.task import Outcome, Task

SYMBOLS = "?.#,_KOBG~DL"  # by kind of cell


def reward_for_a_win(time: Int[Array, ""], time_limit: Any) -> Float[Array, ""]:
    return 1 - 0.9 * time / time_limit


class GridTask(Task):
    """A state is a `World`. An observation is the view, with each cell packed into one integer."""

    layouts: Layouts
    starts: Any  # a batch of first states: training's, then evaluation's
    time_limit: Int[Array, ""] | int
    pool_size: int = struct.field(pytree_node=False)  # how many of `starts` are training's
    family: Any = struct.field(pytree_node=False)  # a `Family`; None where a mission says what wins
    see_through: bool = struct.field(pytree_node=False)
    kinds: tuple[int, ...] = struct.field(pytree_node=False)  # all that a view can show but floor
    observation: str = struct.field(pytree_node=False)  # a key of ENCODINGS, or FULL

    has_success = True
    is_simple = True

    @property
    def action_names(self) -> tuple[str, ...]:
        return rules.ACTION_NAMES

    @property
    def action_space(self) -> Discrete:
        return Discrete(len(rules.ACTION_NAMES))

    @property
    def max_steps(self) -> Any:
        return self.time_limit

    @property
    def encoding(self) -> Encoding:
        return ENCODINGS[self.observation](self.kinds)

    def start(self, index: Int[Array, ""] | int) -> Any:
        return jax.tree.map(lambda leaf: jnp.asarray(leaf)[index], self.starts)

    def reset(self, key: PRNGKeyArray) -> Any:
        return self.start(jax.random.randint(key, (), 0, self.pool_size))

    def first_states(self, training: int, held_out: int) -> Any:
        def chosen(leaf: Array) -> Array:
            return jnp.concatenate([leaf[:training], leaf[self.pool_size :][:held_out]])

        return jax.tree.map(chosen, self.starts)

    def step(self, state: Any, action: Array, key: PRNGKeyArray) -> tuple[Any, Outcome]:
        """MiniGrid's rules are not random, so they use no key."""
        if not self.family.picks_up:
            action = jnp.where(action == rules.PICKUP, rules.TOGGLE, action)
        after = rules.act(self.layouts, state, action)
        won, lost = self.family.ending(self.layouts, state, action, after)
        if self.family.ending is not endings.on_goal and {cells.GOAL, cells.LAVA} & {*self.kinds}:
            on_goal, in_lava = endings.on_goal(self.layouts, state, action, after)
            won, lost = won | on_goal, lost | in_lava
        reward = won * reward_for_a_win(after.time, self.max_steps)
        return after, Outcome(reward, won | lost, after.time >= self.max_steps, won)

    def world(self, state: Any) -> World:
        return state

    def view(self, state: Any) -> UInt8[Array, "column row"]:
        return view(self.layouts, self.world(state), self.see_through)

    def image(self, state: Any) -> UInt8[Array, "column row 3"]:
        """The view as Farama's environment gives it."""
        return jnp.asarray(cells.TRIPLES)[self.view(state)]

    def observe(self, state: Any) -> Any:
        """The view, with the thing that the mission names marked."""
        named, _ = thing_in_role(self.layouts, self.world(state), self.family.told)
        return self.observe_seeking(state, named)

    def observe_seeking(self, state: Any, sought: Int[Array, ""]) -> Any:
        if self.observation != FULL:
            return once(self.encoding.pack(self.view(state).ravel(), sought))
        world = self.world(state)
        mission = jax.tree.map(lambda leaf: leaf[world.layout], self.layouts.missions)
        return once(FullView.of(self.view(state), world.direction, mission))

    def features(self, observation: Any) -> Any:
        is_full = self.observation == FULL
        return observation.features() if is_full else self.encoding.unpack(observation)

    def own_state(self, state: Any) -> Any:
        fields = {name: getattr(state, name) for name in World.__dataclass_fields__}
        return ReadableWorld(**fields, size=self.layouts.size)

    def with_time_limit(self, steps: Int[Array, ""] | int) -> "GridTask":
        return self.replace(time_limit=steps)

    def rewind(self, state: Any) -> Any:
        return state.replace(time=jnp.int32(-1))

    def scene_of(self, state: Any) -> Int[Array, "..."]:
        world = self.world(state)
        return jnp.append(world.what, world.layout)

    def describe(self, state: Any) -> list[str]:
        world, positions = self.world(state), self.layouts.size.positions()
        kinds = np.asarray(cells.kind(contents(self.layouts, world, positions)))
        symbols = np.array(list(SYMBOLS))[kinds]
        symbols[np.asarray(positions == world.position)] = ">v<^"[int(world.direction)]
        held = cells.KIND_NAMES.get(cells.kind(int(carried(world))), "nothing")
        return [*("".join(row) for row in symbols), f"carrying {held}"]


def kinds_in(layouts: Layouts, starts: World, see_through: bool) -> tuple[int, ...]:
    """The kinds of cell, floor aside, that a view can show in these episodes."""
    kinds = {*np.unique(layouts.terrain >> 3).tolist(), *np.unique(starts.what >> 3).tolist()}
    if kinds & {*cells.DOORS}:
        kinds |= {cells.OPEN, cells.CLOSED}
    kinds -= {cells.UNSEEN, cells.EMPTY}
    return tuple(sorted(kinds if see_through else kinds | {cells.UNSEEN}))
