"""The captioner of every BabyAI level. It reads the true state, the verifier's included."""

import dataclasses
import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, UInt32

from hybrid_envs.babyai import rooms, ways
from hybrid_envs.babyai import vocabulary as sg
from hybrid_envs.babyai.instructions import CLAUSES, GO_TO, NOTHING, PUT_NEXT
from hybrid_envs.babyai.situations import Errand, Shape
from hybrid_envs.babyai.verifier import MissionWorld, fitted
from hybrid_envs.captions import Caption, Survey
from hybrid_envs.minigrid.distances import CELL
from hybrid_envs.minigrid.world import CARRIED, GONE
from hybrid_envs.planning import Agenda, Case

FAMILY = "BabyAI"
# By subgoal id. Any clause may be any errand, so the first ids stand for each pair of the two.
SUBGOALS = (*(errand for errand in sg.ERRANDS for _ in range(CLAUSES)), *sg.STEPS)
ID = {subgoal: SUBGOALS.index(subgoal) for subgoal in sg.STEPS}
STAGES_PER_BARRIER = 3  # the most that one takes: pick up the key, unlock, put the key down
HOPELESS = 100  # stages that stand for a mission which can no longer be finished
KEY_PLACES: Any = (None, "floor", "box", "hand")
HOLDINGS: Any = (None, "load", "target")


def _shape_case(first: Any, second: Any, says_after: Any) -> Any:
    return 2 * (3 * (first - 1) + second) + says_after


def _errand_case(verb: Any, blocked: Any, key: Any, holding: Any) -> Any:
    return ((2 * verb + blocked) * len(KEY_PLACES) + key) * len(HOLDINGS) + holding


def agenda() -> Agenda:
    """Every shape of mission, and every situation of one clause."""
    cases = {}
    for first, second, says_after in itertools.product((1, 2), (0, 1, 2), (False, True)):
        if second or not says_after:
            shape, case = (
                Shape.of(first, second, says_after),
                _shape_case(first, second, says_after),
            )
            clauses = dict(enumerate(shape.first)) | dict(enumerate(shape.second, 2))
            ids = {
                name: (CLAUSES * shape.vocabulary.index(name) + c,) for c, name in clauses.items()
            }
            cases[case] = Case(shape, case, ids)
    ids = {subgoal.name: (number,) for subgoal, number in ID.items()}
    for verb, task in enumerate(sg.BY_VERB, GO_TO):
        for blocked, key, holding in itertools.product((0, 1), range(4), range(3)):
            errand = Errand(task.name, bool(blocked), KEY_PLACES[key], HOLDINGS[holding])
            may_hold_target = verb in (GO_TO, PUT_NEXT) and not (blocked or key)
            is_odd = (blocked and key) or (errand.key == "hand" and holding)
            if not is_odd and (errand.holding != "target" or may_hold_target):
                case = _errand_case(verb, blocked, key, holding)
                cases[case] = Case(errand, case, ids)
    return Agenda(FAMILY, SUBGOALS, cases, replans_on_failure=False)


def span_of(task: Any, searches: bool) -> int:
    """The distance that counts as very far."""
    count = rooms.count(task)
    return rooms.worth(task) * count if searches else CELL * task.room_size * (count + 1)


@dataclasses.dataclass(frozen=True)
class MissionCaptioner:
    span: int
    searches: bool  # whether the policy has to find each thing for itself
    is_simple = True  # in the sense of `Task.is_simple`

    def agenda(self) -> Agenda:
        return agenda()

    def shape(self, task: Any, state: MissionWorld) -> Int[Array, ""]:
        first, second = (state.mission.verbs != NOTHING).reshape(2, 2).sum(axis=1)
        return _shape_case(first, second, state.mission.says_after)

    def is_done(self, task: Any, state: MissionWorld, errand: Int[Array, ""]) -> Bool[Array, ""]:
        return state.done[errand % CLAUSES]

    def survey(self, task: Any, state: MissionWorld, errand: Int[Array, ""]) -> Survey:
        clause = errand % CLAUSES
        verb, way = state.mission.verbs[clause], ways.way_to_finish(task, state, clause)
        is_clear, holds = way.barriers == 0, (state.where == CARRIED).any()
        key = jnp.select([way.has_key, way.to_box, way.to_key], [3, 2, 1], 0)
        blocked = ~is_clear & (key == 0)
        holding = jnp.where(is_clear & way.holds_target, 2, holds & ~way.has_key)

        last = jnp.array([ID[subgoal] for subgoal in sg.BY_VERB])[verb - GO_TO]
        last = jnp.where((verb == PUT_NEXT) & ~way.holds_target, ID[sg.FETCH], last)
        by_key = jnp.array([ID[s] for s in (sg.TAKE_OBSTACLE, sg.TAKE_KEY, sg.OPEN_BOX, sg.UNLOCK)])
        step = jnp.where(is_clear, last, by_key[key])
        takes = (step == np.array([ID[s] for s in (sg.TAKE_OBSTACLE, sg.TAKE_KEY, sg.FETCH)])).any()

        is_hopeless = ~way.route.exists | _lacks_a_thing(state)
        further = STAGES_PER_BARRIER * jnp.maximum(way.barriers - 1, 0)
        no = jnp.asarray(False)
        return Survey(
            situation=_errand_case(verb, blocked, key, holding),
            stages_beyond=jnp.where(is_hopeless, HOPELESS, further),
            step=step,
            towards=Caption(
                no, jnp.float32(way.route.distance), ~(takes & holds), way.route.waypoint
            ),
            place=way.route.end,
            release=jnp.int32(ID[sg.PUT_DOWN]),
            releasing=Caption(no, CELL * ways.turns_to_a_free_spot(task, state), holds, 0),
        )

    def search(
        self, task: Any, state: MissionWorld, survey: Survey, searched: UInt32[Array, ""]
    ) -> tuple[Survey, UInt32[Array, ""]]:
        """Until the agent has been in the place's room, the way leads through every other room."""
        if not self.searches or rooms.count(task) == 1:
            return survey, searched
        searched |= rooms.entered(task, state)
        distance = jax.lax.cond(
            rooms.shows(task, searched, survey.place),
            lambda: survey.towards.distance,
            lambda: rooms.search_left(task, state, searched, survey.place),
        )
        return survey.at_distance(distance), searched


def _lacks_a_thing(state: MissionWorld) -> Bool[Array, ""]:
    """Whether every thing that fits some description still to be used has been destroyed."""
    needed = fitted(state.mission, jnp.ones_like(state.where, bool)) & ~state.done
    return (needed & ~fitted(state.mission, state.where != GONE)).any()
