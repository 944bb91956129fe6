"""The captioner that serves every grid task."""

import dataclasses
import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from hybrid_envs.captions import Caption
from hybrid_envs.minigrid import cells, distances
from hybrid_envs.minigrid import vocabulary as sg
from hybrid_envs.minigrid import world as w
from hybrid_envs.minigrid.cells import kind
from hybrid_envs.minigrid.families import Family
from hybrid_envs.minigrid.situations import Delivery, GridSituation
from hybrid_envs.minigrid.task import GridTask
from hybrid_envs.planning import Agenda, Case

OPEN, UNPACK, TAKE, UNLOCK, DROP, ENTER, VISIT, BRING = range(8)

# By subgoal id: what it is called, what is done, and to which role.
_BY_ID = (
    *((sg.GATES, OPEN, w.FIRST_GATE + nth) for nth in range(w.MAX_GATES)),
    (sg.OPEN_BOX, UNPACK, w.KEY_BOX),
    (sg.TAKE_KEY, TAKE, w.LOCK_KEY),
    (sg.UNLOCK, UNLOCK, w.LOCK),
    (sg.DROP_KEY, DROP, w.LOCK_KEY),
    (sg.TAKE_OBSTACLE, TAKE, w.OBSTACLE),
    (sg.DROP_OBSTACLE, DROP, w.OBSTACLE),
    (sg.REACH, ENTER, w.TARGET),
    (sg.FETCH, TAKE, w.TARGET),
    (sg.OPEN_TARGET, OPEN, w.TARGET),
    (sg.VISIT, VISIT, w.TARGET),
    (sg.APPROACH, VISIT, w.TARGET),
    (sg.PUT_NEAR, BRING, w.SECOND),
)
SUBGOALS, VERBS, ROLES = zip(*_BY_ID, strict=True)

KEY_PLACES: Any = ("floor", "box", "hand")
OBSTACLE_PLACES: Any = (None, "door", "hand")


def _case(start: tuple, now: tuple) -> Any:
    """The index of (gates, locked, key place, obstacle place) at the start and now."""
    index = 0
    for size, fact in zip((w.MAX_GATES + 1, 2, 3, 3) * 2, (*start, *now), strict=True):
        index = index * size + fact
    return index


def span_of(task: GridTask) -> int:
    """The distance that counts as very far: about the longest walk that one subgoal takes."""
    walks = np.asarray(task.layouts.walks)
    if "gates" in task.family.features:  # the way is split into legs, a room at a time
        rooms = np.asarray(task.layouts.rooms) * (walks.min(axis=-1) < w.UNREACHABLE)
        longest = 3 * np.sqrt(max(np.bincount(row, minlength=2)[1:].max() for row in rooms[:64]))
    else:
        corner_to_corner = task.layouts.size.height + task.layouts.size.width - 6
        longest = walks.max(initial=corner_to_corner, where=walks < w.UNREACHABLE)
    return distances.CELL * max(int(longest), 4)


def uncovered_share(task: GridTask) -> float:
    """The share of first states whose target lies behind a locked door that no plan opens."""

    def is_cut_off(start: Any) -> Array:
        world = task.world(start)
        target = w.thing_in_role(task.layouts, world, w.TARGET)[1]
        walk = distances.walking(task.layouts, world, world.position[None], jnp.maximum(target, 0))
        return (target >= 0) & (walk[0] >= w.UNREACHABLE)

    return float(jax.jit(jax.vmap(is_cut_off))(task.starts).mean())


@dataclasses.dataclass(frozen=True)
class GridCaptioner:
    """Reads the true state, through the roles that each layout gives its things."""

    family: Family
    span: int
    distance: str = "walking"
    is_simple = True  # in the sense of `Task.is_simple`
    guess_count = 1  # it knows where the target is

    def caption(self, task: Any, state: Any, subgoal: Int[Array, ""]) -> Caption:
        layouts, world = task.layouts, task.world(state)
        verb = jnp.array(VERBS)[subgoal]
        what, where = w.thing_in_role(layouts, world, jnp.array(ROLES)[subgoal])
        held, door = w.carried(world), w.thing_in_role(layouts, world, w.LOCK)[1]
        key = w.thing_in_role(layouts, world, w.LOCK_KEY)[0]
        holding = (where == w.CARRIED) | ((held == what) & (kind(what) == cells.KEY))
        facts: dict[int, tuple[Any, Any]] = {  # (done, ready)
            OPEN: (kind(what) == cells.OPEN, True),
            UNPACK: (where == w.GONE, where >= 0),
            TAKE: (holding, (held == 0) & (where >= 0)),
            UNLOCK: (kind(what) != cells.LOCKED, held == key),
            DROP: (~holding & ~distances.on_doorstep(layouts, where, door), holding),
            ENTER: (where == world.position, True),
            VISIT: (distances.on_doorstep(layouts, where, world.position), where >= 0),
            BRING: (False, (held > 0) & (where >= 0)),  # it ends the episode
        }
        done = ready = jnp.asarray(False)
        for this, (is_done, is_ready) in facts.items():
            done, ready = done | ((verb == this) & is_done), ready | ((verb == this) & is_ready)
        metric = distances.METRICS[self.distance]
        distance = jnp.where(
            verb == DROP,
            distances.to_free_spot(layouts, world, door) * (self.span // 4),
            distances.to_face(layouts, world, jnp.maximum(where, 0), metric),
        )
        if self.family.mission == sg.PUT_NEAR.name:
            distance = jnp.where(
                verb == BRING, distances.to_face_near(layouts, world, where), distance
            )
        return Caption(done, distance, ready, what)

    def has_key(self, layouts: w.Layouts, world: w.World) -> Bool[Array, ""]:
        """Whether the agent holds a key of the lock's colour."""
        return w.carried(world) == w.thing_in_role(layouts, world, w.LOCK_KEY)[0]

    def situation(self, task: Any, state: Any) -> Int[Array, ""]:
        layouts, world, features = task.layouts, task.world(state), self.family.features
        if self.family.mission == sg.PUT_NEAR.name:
            return (w.carried(world) > 0).astype(jnp.int32)
        cast = layouts.roles[world.layout] >= 0
        gates: Any = 0
        gates_left: Any = 0
        if "gates" in features:
            gates = cast[w.FIRST_GATE :].sum()
            opened = (kind(world.what) == cells.OPEN)[layouts.roles[world.layout, w.FIRST_GATE :]]
            gates_left = (
                gates - (jnp.arange(1, w.MAX_GATES + 1) * opened * cast[w.FIRST_GATE :]).max()
            )
        if "lock" not in features:
            return jnp.asarray(_case((gates, 0, 0, 0), (gates_left, 0, 0, 0)))
        lock, door = w.thing_in_role(layouts, world, w.LOCK)
        key_at = w.thing_in_role(layouts, world, w.LOCK_KEY)[1]
        obstacle_at = w.thing_in_role(layouts, world, w.OBSTACLE)[1]
        locked = kind(lock) == cells.LOCKED
        has_key = cast[w.LOCK_KEY] & self.has_key(layouts, world)
        key_place = jnp.where(has_key, 2, key_at <= w.BOXED)
        blocks = distances.on_doorstep(layouts, obstacle_at, door)
        obstacle_place = jnp.where(obstacle_at == w.CARRIED, 2, blocks)
        # Gates lead to the key, so they stop mattering once it is held or has been used.
        gates_left = jnp.where(has_key | (cast[w.LOCK] & ~locked), 0, gates_left)
        start = (gates, cast[w.LOCK], cast[w.KEY_BOX], cast[w.OBSTACLE])
        return _case(start, (gates_left, locked, key_place, obstacle_place))

    def agenda(self) -> Agenda:
        return agenda_of(self.family)


def agenda_of(family: Family) -> Agenda:
    """Every case that an episode of `family` can be in."""
    steps = {subgoal.name: (index,) for index, subgoal in enumerate(SUBGOALS)}
    if family.mission == sg.PUT_NEAR.name:
        return Agenda(family.name, SUBGOALS, {i: Case(Delivery(i > 0), 0, steps) for i in (0, 1)})
    lock, box, obstacle = (range(1 + (f in family.features)) for f in ("lock", "box", "obstacle"))
    cases = {}
    for start in itertools.product(
        range(1 + w.MAX_GATES * ("gates" in family.features)), lock, box, obstacle
    ):
        gates, has_lock, has_box, has_obstacle = start
        if not has_lock and (has_box or has_obstacle or family.mission == sg.UNLOCK.name):
            continue
        key_places = [0, *[1] * has_box, *[2] * has_lock]
        for now in itertools.product(
            range(gates + 1), range(has_lock + 1), key_places, range(1 + 2 * has_obstacle)
        ):
            gates_left, locked, key, blocked = now
            if (key == blocked == 2) or (gates_left and (key == 2 or has_lock > locked)):
                continue
            locked = locked or family.mission == sg.UNLOCK.name  # unlocking ends such a task
            situation = GridSituation(
                family.mission,
                gates_left > 0,
                bool(locked),
                KEY_PLACES[key],
                OBSTACLE_PLACES[blocked],
            )
            gate_ids = {sg.GATES.name: tuple(range(gates - gates_left, gates))}
            cases[_case(start, now)] = Case(
                situation.relevant(), _case(start, start), steps | gate_ids
            )
    return Agenda(family.name, SUBGOALS, cases)
