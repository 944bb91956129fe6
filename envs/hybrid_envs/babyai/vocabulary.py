"""The subgoals of BabyAI's missions. They speak of roles, so they fit every mission."""

from hybrid_envs.subgoals import Subgoal, Wording, plain_subgoal

_TAKE = "(?:pick up|take|grab|get|collect|fetch) (?:the )?"
_HANDS_FULL = "The agent has its hands full and cannot pick anything up."


def _subgoal(name: str, thing: str, done: str, undone: str, unready: str, wording: str) -> Subgoal:
    pending = f"{thing} is {{distance}} the agent."
    return Subgoal(name, name, done, undone, pending, unready, wordings=(Wording(wording),))


# The clauses of a mission, lettered in the order in which they are said.
ERRANDS = tuple(plain_subgoal(f"run errand {letter}") for letter in "ABCD")
PUT_DOWN = _subgoal(
    "put down the load",
    "The agent holds a load. A free spot for it",
    "The agent has put the load down.",
    "The agent is still holding the load.",
    "The agent holds no load to put down.",
    "put down|drop|release",
)
TAKE_OBSTACLE = _subgoal(
    "pick up the obstacle",
    "The thing to pick up",
    "The agent is carrying the obstacle.",
    "The obstacle is still on the floor.",
    _HANDS_FULL,
    _TAKE + "obstacle",
)
OPEN_BOX = _subgoal(
    "open the box",
    "The closed box",
    "The box is open.",
    "The box is still closed.",
    "The agent cannot open the box while it carries it.",
    "(?:open|toggle) (?:the )?box",
)
TAKE_KEY = _subgoal(
    "pick up the key",
    "The key",
    "The agent is carrying the key.",
    "The key is still on the floor.",
    _HANDS_FULL,
    _TAKE + "key",
)
UNLOCK = _subgoal(
    "unlock the door",
    "The door to unlock",
    "The door is unlocked.",
    "The door is still locked.",
    "The agent does not have the key. The door is locked.",
    "unlock",
)
VISIT = _subgoal(
    "go to the target",
    "The target",
    "The agent has arrived at the target.",
    "The agent is not at the target yet.",
    "The way to the target is blocked.",
    "(?:go|move|walk) to (?:the )?target",
)
FETCH = _subgoal(
    "pick up the target",
    "The target",
    "The agent is carrying the target.",
    "The target is still on the floor.",
    _HANDS_FULL,
    _TAKE + "target",
)
OPEN_TARGET = _subgoal(
    "open the target door",
    "The closed target door",
    "The target door is open.",
    "The target door is still closed.",
    "The way to the target door is blocked.",
    "open (?:the )?(?:target|door)",
)
DELIVER = _subgoal(
    "put the target next to the landmark",
    "The agent holds the target. The landmark",
    "The target lies next to the landmark.",
    "The target is not next to the landmark yet.",
    "The agent is not holding the target.",
    "(?:put|place|set) (?:the target|it) (?:next to|beside|near)",
)
STEPS = (PUT_DOWN, TAKE_OBSTACLE, OPEN_BOX, TAKE_KEY, UNLOCK, VISIT, FETCH, OPEN_TARGET, DELIVER)
BY_VERB = (VISIT, FETCH, OPEN_TARGET, DELIVER)  # what finishes a clause, from `GO_TO` on
