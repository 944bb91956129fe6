"""The subgoals of grid tasks, and the words by which a free-text plan may ask for each."""

from hybrid_envs.minigrid import cells
from hybrid_envs.subgoals import Subgoal, Wording

_TAKE = "pick up|pick|take|grab|get|collect|fetch|retrieve|lift"
_DROP = "put down|put back|drop|release|set down|discard|let go of"
_GO = r"(?:go|move|walk|navigate|head|proceed|get|step)(?: \w+)? (?:to|onto|towards?)|reach|enter"
_UNLOCK = r"unlock|open|use (?:\w+ ){0,2}(?:key|it) (?:on|to (?:unlock|open))"
_FILLER = "|".join(
    ("the", "a", "an", "next", "closed", "locked", "hidden", "blocking", *cells.COLOURS)
)


def _command(verbs: str, things: str, vagueness: int = 0) -> Wording:
    """One of `verbs`, then any articles and adjectives, then one of `things`."""
    return Wording(f"(?:{verbs}) (?:(?:{_FILLER}) )*(?:{things})", vagueness)


def _about(
    kinds: tuple[int, ...],
    name: str,
    phrase: str,
    done: str,
    undone: str,
    pending: str,
    unready: str = Subgoal.unready,
    *,
    wordings: list[Wording],
) -> Subgoal:
    """A subgoal whose phrase names the {colour} and {kind} of a thing of one of `kinds`."""
    variants = tuple(
        (8 * kind + index, phrase.format(colour=colour, kind=cells.KIND_NAMES[kind]))
        for kind in kinds
        for index, colour in enumerate(cells.COLOURS)
    )
    return Subgoal(name, phrase, done, undone, pending, unready, variants, tuple(wordings))


_HANDS_FULL = "The agent has its hands full and cannot pick anything up."

GATES = _about(
    cells.DOORS,
    "open the doors on the way",
    "open the {colour} door",
    "The door is open.",
    "The door is still closed.",
    "The next door is {distance} the agent.",
    wordings=[_command("open", "doors|closed door|next door"), _command("open", "door|it", 2)],
)
OPEN_BOX = _about(
    (cells.BOX,),
    "open the box",
    "open the {colour} box",
    "The box is open.",
    "The box is still closed.",
    "The closed box is {distance} the agent.",
    "The agent cannot open the box while it carries it.",
    wordings=[_command("open|toggle", "box"), _command("open", "it", 4)],
)
TAKE_KEY = _about(
    (cells.KEY,),
    "pick up the key",
    "pick up the {colour} key",
    "The agent is carrying the key.",
    "The key is still on the floor.",
    "The key is {distance} the agent.",
    _HANDS_FULL,
    wordings=[_command(_TAKE, "key"), _command(_TAKE, "it", 1)],
)
UNLOCK = _about(
    cells.DOORS,
    "unlock the door",
    "unlock the {colour} door",
    "The door is unlocked.",
    "The door is still locked.",
    "The door to unlock is {distance} the agent.",
    "The agent does not have the key. The door is locked.",
    wordings=[_command(_UNLOCK, "door|it", 1)],
)
DROP_KEY = _about(
    (cells.KEY,),
    "put down the key",
    "put down the {colour} key",
    "The agent has put the key down.",
    "The agent is still holding the key.",
    "The agent holds the key. A free spot for it is {distance} the agent.",
    "The key lies in the wrong place, blocking the door.",
    wordings=[_command(_DROP, "key"), _command(_DROP, "it", 1)],
)
TAKE_OBSTACLE = _about(
    cells.PORTABLE,
    "pick up the obstacle",
    "pick up the {colour} {kind} that is in the way",
    "The agent is carrying the obstacle.",
    "The obstacle is still on the floor.",
    "The thing to pick up is {distance} the agent.",
    _HANDS_FULL,
    wordings=[_command(_TAKE, "obstacle"), _command(_TAKE, "ball", 1), _command(_TAKE, "it", 2)],
)
DROP_OBSTACLE = _about(
    cells.PORTABLE,
    "put down the obstacle",
    "put the {colour} {kind} down away from the door",
    "The agent has put the obstacle down.",
    "The agent is still holding the obstacle.",
    "The agent holds the obstacle. A free spot for it is {distance} the agent.",
    "The obstacle lies in the wrong place, blocking the door.",
    wordings=[_command(_DROP, "obstacle|ball"), _command(_DROP, "it", 2)],
)
REACH = _about(
    (cells.GOAL,),
    "go to the goal",
    "go to the {colour} goal",
    "The agent is standing on the goal.",
    "The agent is not on the goal yet.",
    "The goal is {distance} the agent.",
    wordings=[_command(_GO, "goal")],
)
FETCH = _about(
    cells.PORTABLE,
    "pick up the target",
    "fetch the {colour} {kind}",
    "The agent is carrying the target.",
    "The target is still on the floor.",
    "The target is {distance} the agent.",
    _HANDS_FULL,
    wordings=[_command(_TAKE, "target"), _command(_TAKE, "ball|box|key|it", 3)],
)
OPEN_TARGET = _about(
    cells.DOORS,
    "open the target door",
    "open the {colour} door last",
    "The target door is open.",
    "The target door is still closed.",
    "The closed target door is {distance} the agent.",
    wordings=[_command("open", "target door"), _command("open", "door|it", 3)],
)
VISIT = _about(
    cells.DOORS,
    "go to the target door",
    "go to the {colour} door",
    "The agent has arrived at the target door.",
    "The agent is not at the target door yet.",
    "The target door is {distance} the agent.",
    wordings=[_command(_GO, "(?:target )?door")],
)
APPROACH = _about(
    cells.PORTABLE,
    "go to the target",
    "go to the {colour} {kind}",
    "The agent has arrived at the target.",
    "The agent is not at the target yet.",
    "The target is {distance} the agent.",
    "The agent carries the target, and cannot go to it.",
    wordings=[_command(_GO, "target|ball|box|key|it", 1)],
)
PUT_NEAR = _about(
    cells.PORTABLE,
    "put the target near the landmark",
    "put it near the {colour} {kind}",
    "The target lies near the landmark.",
    "The target is not near the landmark yet.",
    "The agent holds the target. The landmark is {distance} the agent.",
    "The agent is not holding the target.",
    wordings=[Wording(r"(?:put|place|drop|set) (?:\w+ ){1,4}(?:near|next to|beside)")],
)
