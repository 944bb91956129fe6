"""The verifier's corners. Each episode has to go the same way in Farama's."""

import pytest
from minigrid.core.world_object import Ball, Box, Door, Key, Wall
from minigrid.envs.babyai.core import verifier as theirs
from minigrid.envs.babyai.core.roomgrid_level import RoomGridLevel
from minigrid.envs.babyai.core.verifier import (
    AfterInstr,
    AndInstr,
    BeforeInstr,
    GoToInstr,
    ObjDesc,
    OpenInstr,
    PickupInstr,
    PutNextInstr,
)

from hybrid_envs.babyai import reading
from hybrid_envs.errors import TaskError
from hybrid_envs.loading import find
from levels import level, play_in_both

ACTIONS = dict(zip("lrfpdt.", range(7), strict=True))  # left, right, forward, pickup, drop, toggle


class Scene(RoomGridLevel):
    """The agent faces east. A second room, with another ball, lies beyond the red door.

    ###########
    #.K..#....#
    G.>O.R.O..#
    #.B..#....#
    #...O#....#
    ###########
    """

    def __init__(self, instruction, **options):
        self.instruction = instruction
        super().__init__(room_size=6, num_rows=1, num_cols=2, **options)

    def gen_mission(self):
        things = {
            (2, 1): Key("blue"),
            (3, 2): Ball("red"),
            (2, 3): Box("grey"),
            (7, 2): Ball("red"),
            (4, 4): Ball("yellow"),
        }
        for cell, thing in (things | {(5, 2): Door("red"), (0, 2): Door("green")}).items():
            self.put_obj(thing, *cell)
        self.agent_pos, self.agent_dir = (2, 2), 0
        self.instrs = self.instruction()

    def validate_instrs(self, instr):
        pass


def ball(place=None):
    return ObjDesc("ball", "red", place)


def key():
    return ObjDesc("key")


def box():
    return ObjDesc("box")


def door(colour):
    return ObjDesc("door", colour)


TO_THE_GREEN_DOOR = "llf"
CASES = {
    "nothing is checked at reset, and any action will do": (lambda: GoToInstr(ball()), ".", "won"),
    "a place word is fixed at reset": (
        lambda: PickupInstr(ObjDesc("key", loc="left")),
        "lp",
        "won",
    ),
    "a place word holds only in the first room": (
        lambda: BeforeInstr(OpenInstr(door("red")), GoToInstr(ball("front"))),
        "prrdrrfftff",
        "going on",
    ),
    "though that ball fits without one": (
        lambda: BeforeInstr(OpenInstr(door("red")), GoToInstr(ball())),
        "prrdrrfftff",
        "won",
    ),
    "it holds for that room's doors": (
        lambda: OpenInstr(ObjDesc("door", loc="behind")),
        TO_THE_GREEN_DOOR + "t",
        "won",
    ),
    "places are half-planes that overlap": (
        lambda: AndInstr(*(GoToInstr(ObjDesc("ball", "yellow", x)) for x in ("front", "right"))),
        "pffrf",
        "won",
    ),
    "a taken thing's old cell still counts": (
        lambda: BeforeInstr(PickupInstr(key()), GoToInstr(key())),
        "lp",
        "won",
    ),
    "until any drop, even a failed one": (
        lambda: BeforeInstr(AndInstr(PickupInstr(key()), GoToInstr(box())), GoToInstr(key())),
        "lprdrll",
        "going on",
    ),
    "without which it counts later too": (
        lambda: BeforeInstr(AndInstr(PickupInstr(key()), GoToInstr(box())), GoToInstr(key())),
        "lpr.rll",
        "won",
    ),
    "a toggled box is gone, though its cell counts": (
        lambda: BeforeInstr(GoToInstr(key()), GoToInstr(box())),
        "rtllrr",
        "won",
    ),
    "until an empty drop": (
        lambda: BeforeInstr(GoToInstr(key()), GoToInstr(box())),
        "rtdllrr",
        "going on",
    ),
    "a pickup needs empty hands before it": (
        lambda: BeforeInstr(AndInstr(PickupInstr(ball()), GoToInstr(key())), PickupInstr(ball())),
        "plp",
        "going on",
    ),
    "unless the clause is checked for the first time": (
        lambda: BeforeInstr(PickupInstr(ball()), PickupInstr(ball())),
        "p",
        "won",
    ),
    "a clause that has never seen the thing in hand misses its drop": (
        lambda: BeforeInstr(
            PutNextInstr(ball(), door("green")), PutNextInstr(ball(), door("green"))
        ),
        "plld",
        "going on",
    ),
    "and takes the next": (
        lambda: BeforeInstr(
            PutNextInstr(ball(), door("green")), PutNextInstr(ball(), door("green"))
        ),
        "plldpd",
        "won",
    ),
    "next to is not diagonal": (lambda: PutNextInstr(ball(), key()), "pd", "going on"),
    "but is one cell away": (lambda: PutNextInstr(ball(), key()), "pfld", "won"),
    "closing a door is not opening it": (
        lambda: BeforeInstr(
            AndInstr(OpenInstr(door("green")), GoToInstr(ball())), OpenInstr(door("green"))
        ),
        "llftllfllft",
        "going on",
    ),
    "and latches in either order": (
        lambda: AndInstr(GoToInstr(key()), GoToInstr(box())),
        "rll",
        "won",
    ),
    "then does not": (lambda: BeforeInstr(GoToInstr(key()), GoToInstr(box())), "rll", "going on"),
    "after swaps the parts": (lambda: AfterInstr(GoToInstr(key()), GoToInstr(box())), "rll", "won"),
    "a strict pickup loses": (lambda: PickupInstr(key(), strict=True), "p", "lost"),
    "a strict toggle loses": (
        lambda: OpenInstr(door("red"), strict=True),
        TO_THE_GREEN_DOOR + "t",
        "lost",
    ),
    "a strict put loses": (lambda: PutNextInstr(key(), ball(), strict=True), "p", "lost"),
    "and ignores a failure": (
        lambda: AndInstr(PickupInstr(key(), strict=True), GoToInstr(box())),
        "p",
        "going on",
    ),
    "the action that ends the first part cannot fail the second": (
        lambda: BeforeInstr(OpenInstr(door("green")), OpenInstr(door("red"), strict=True)),
        TO_THE_GREEN_DOOR + "t",
        "going on",
    ),
    "but the next can": (
        lambda: BeforeInstr(OpenInstr(door("green")), OpenInstr(door("red"), strict=True)),
        TO_THE_GREEN_DOOR + "tt",
        "lost",
    ),
    "with no type, walls fit but cannot be taken": (
        lambda: PickupInstr(ObjDesc(None, "grey")),
        "rp",
        "won",
    ),
    "one clause has 72 steps": (lambda: GoToInstr(box()), "." * 72, "timed out"),
    "a put has twice that": (lambda: PutNextInstr(ball(), key()), "." * 140 + "pfld", "won"),
}


@pytest.mark.parametrize("case", CASES)
def test_a_corner(case):
    instruction, letters, ending = CASES[case]
    actions = iter(letters)
    played = play_in_both(Scene(instruction), 0, lambda _: ACTIONS.get(next(actions, None)))
    assert played == (ending, len(letters))


def test_a_carrying_level_starts_with_the_thing_in_hand():
    episodes = reading.draw(level("PutNextS5N2Carrying-v1"), range(4))
    assert ((episodes["where"] == -1) * episodes["members"]).sum(axis=1).tolist() == [1] * 4


@pytest.mark.parametrize(
    "instruction, reason",
    [
        (lambda: GoToInstr(ObjDesc(None, "grey")), "also fits the walls"),
        (
            lambda: BeforeInstr(GoToInstr(key()), GoToInstr(box()), strict=True),
            "strict BeforeInstr",
        ),
        (lambda: type("Mine", (GoToInstr,), {})(key()), "Mine is none of BabyAI's"),
    ],
)
def test_what_is_not_reproduced_is_refused(instruction, reason):
    with pytest.raises(TaskError, match=reason):
        find(Scene(instruction)).load(1, 0, "full")


def test_done_actions_are_refused(monkeypatch):
    monkeypatch.setattr(theirs, "use_done_actions", "1")
    with pytest.raises(TaskError, match="BABYAI_DONE_ACTIONS"):
        find("BabyAI-GoToObj-v0").load(1, 0, "full")


def test_a_level_with_other_rules_is_refused():
    class Generous(Scene):
        def gen_mission(self):
            super().gen_mission()
            self.put_obj(Wall(), 0, 2)  # or the check would walk off the grid

        def _reward(self):
            return 1.0

    with pytest.raises(TaskError, match="Generous does not follow BabyAI's rules"):
        find(Generous(lambda: PickupInstr(key()))).load(1, 0, "full")
