"""BabyAI's verifier: which clauses of a mission a step achieves."""

from typing import Self

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Int

from hybrid_envs.babyai.instructions import CLAUSES, GO_TO, OPEN, PICK_UP, PUT_NEXT
from hybrid_envs.minigrid import cells, rules
from hybrid_envs.minigrid.distances import on_doorstep
from hybrid_envs.minigrid.world import CARRIED, GONE, Layouts, World, pick, widened

IS_FIRST_PART = np.arange(CLAUSES) < 2


class Mission(struct.PyTreeNode):
    """What one episode asks for. It does not change."""

    verbs: Int[Array, "clause"]  # NOTHING for a clause that it lacks
    # The descriptions that each thing fitted at reset. Bit c is for what clause c acts on, and
    # bit CLAUSES + c for what it puts that next to.
    members: Int[Array, "thing"]
    strict: Bool[Array, "clause"]  # a wrong toggle or pickup loses
    says_after: Bool[Array, ""]  # its second part is said first
    time_limit: Int[Array, ""]
    words: Int[Array, "clause word"]  # what `parse` makes of its text


class MissionWorld(World):
    mission: Mission
    done: Bool[Array, "clause"]  # also for the clauses that the mission lacks
    noted: Int[Array, "thing"]  # `where`, as of the last drop. "Go to" looks there

    def with_spare_things(self, count: int) -> Self:
        mission = self.mission.replace(members=widened(self.mission.members, count))
        wider = super().with_spare_things(count)
        return wider.replace(mission=mission, noted=widened(self.noted, count, GONE))


def fitted(mission: Mission, things: Bool[Array, "thing"]) -> Bool[Array, "2 clause"]:
    """For each description, whether any of these things fits it."""
    bits = jnp.bitwise_or.reduce(jnp.where(things, mission.members, 0))
    return (bits >> jnp.arange(2 * CLAUSES) & 1 > 0).reshape(2, CLAUSES)


def verify(
    layouts: Layouts, before: MissionWorld, action: Int[Array, ""], after: MissionWorld
) -> tuple[MissionWorld, Bool[Array, ""], Bool[Array, ""]]:
    """`after` with the verifier's new state, and whether the mission is won and whether lost."""
    mission, verbs = before.mission, before.mission.verbs
    front = after.position + jnp.asarray(layouts.size.moves)[after.direction]
    noted = jnp.where(action == rules.DROP, after.where, before.noted)
    ahead, held, was_held = after.where == front, after.where == CARRIED, before.where == CARRIED
    kind_ahead = cells.kind(pick(after.what, ahead))
    holds_member = fitted(mission, held)[0]
    picks, toggles = action == rules.PICKUP, action == rules.TOGGLE

    # A clause knows what was in hand only if it was checked a step ago.
    was_checked = IS_FIRST_PART | before.done[:2].all()
    saw_empty_hands = ~was_checked | ~was_held.any()
    put_down = was_checked & fitted(mission, was_held & ahead)[0]
    beside = fitted(mission, on_doorstep(layouts, after.where, front))[1]
    achieved = (
        ((verbs == GO_TO) & fitted(mission, noted == front)[0])
        | ((verbs == PICK_UP) & picks & saw_empty_hands & holds_member)
        | ((verbs == OPEN) & toggles & (kind_ahead == cells.OPEN) & fitted(mission, ahead)[0])
        | ((verbs == PUT_NEXT) & put_down & beside)
    )
    faces_door = (kind_ahead == cells.OPEN) | (kind_ahead >= cells.CLOSED)
    blunders = (
        ((verbs == PICK_UP) & picks & held.any())
        | ((verbs == OPEN) & toggles & faces_door)
        | ((verbs == PUT_NEXT) & picks & held.any() & ~holds_member)
    )

    # The action that finishes the first part may finish the second, but cannot fail it.
    is_checked = IS_FIRST_PART | (before.done | achieved)[:2].all()
    done = before.done | (is_checked & achieved)
    lost = (mission.strict & was_checked & blunders & ~done).any()
    return after.replace(done=done, noted=noted), done.all(), lost
