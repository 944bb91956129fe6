"""The subgoal vocabulary, and the words that describe a state to a language model."""

import dataclasses

from hybrid_envs import cells

DISTANCES = (
    "right in front of",
    "very close to",
    "close to",
    "some way from",
    "far from",
    "very far from",
)


@dataclasses.dataclass(frozen=True)
class Subgoal:
    """One step that a plan can hold. Its name speaks of roles, so it fits every colour and size."""

    name: str
    phrase: str  # what the policy is told; {colour} and {kind} come from the thing in the role
    done: str  # the caption once it is achieved
    undone: str  # the same condition before that
    pending: str  # how far there is to go; {distance} is one of DISTANCES
    unready: str = "The agent cannot do this yet."  # the caption while the hands are not right
    kinds: tuple[int, ...] = cells.DOORS  # what can play the role

    @property
    def conditions(self) -> tuple[str, ...]:
        """The captions that are asked whether they are done."""
        return self.done, self.unready, self.undone

    @property
    def captions(self) -> tuple[str, ...]:
        """The captions that are scored: done, unready, then from nearest to farthest."""
        return self.done, self.unready, *(self.pending.format(distance=d) for d in DISTANCES)


_HANDS_FULL = "The agent has its hands full and cannot pick anything up."

GATES = Subgoal(
    "open the doors on the way",
    "open the {colour} door",
    "The door is open.",
    "The door is still closed.",
    "The next door is {distance} the agent.",
)
OPEN_BOX = Subgoal(
    "open the box",
    "open the {colour} box",
    "The box is open.",
    "The box is still closed.",
    "The closed box is {distance} the agent.",
    "The agent cannot open the box while it carries it.",
    (cells.BOX,),
)
TAKE_KEY = Subgoal(
    "pick up the key",
    "pick up the {colour} key",
    "The agent is carrying the key.",
    "The key is still on the floor.",
    "The key is {distance} the agent.",
    _HANDS_FULL,
    (cells.KEY,),
)
UNLOCK = Subgoal(
    "unlock the door",
    "unlock the {colour} door",
    "The door is unlocked.",
    "The door is still locked.",
    "The door to unlock is {distance} the agent.",
    "The agent does not have the key. The door is locked.",
)
DROP_KEY = Subgoal(
    "put down the key",
    "put down the {colour} key",
    "The agent has put the key down.",
    "The agent is still holding the key.",
    "The agent holds the key. A free spot for it is {distance} the agent.",
    "The key lies in the wrong place, blocking the door.",
    (cells.KEY,),
)
TAKE_OBSTACLE = Subgoal(
    "pick up the obstacle",
    "pick up the {colour} {kind} that is in the way",
    "The agent is carrying the obstacle.",
    "The obstacle is still on the floor.",
    "The thing to pick up is {distance} the agent.",
    _HANDS_FULL,
    cells.PORTABLE,
)
DROP_OBSTACLE = Subgoal(
    "put down the obstacle",
    "put the {colour} {kind} down away from the door",
    "The agent has put the obstacle down.",
    "The agent is still holding the obstacle.",
    "The agent holds the obstacle. A free spot for it is {distance} the agent.",
    "The obstacle lies in the wrong place, blocking the door.",
    cells.PORTABLE,
)
REACH = Subgoal(
    "go to the goal",
    "go to the {colour} goal",
    "The agent is standing on the goal.",
    "The agent is not on the goal yet.",
    "The goal is {distance} the agent.",
    kinds=(cells.GOAL,),
)
FETCH = Subgoal(
    "pick up the target",
    "fetch the {colour} {kind}",
    "The agent is carrying the target.",
    "The target is still on the floor.",
    "The target is {distance} the agent.",
    _HANDS_FULL,
    cells.PORTABLE,
)
OPEN_TARGET = Subgoal(
    "open the target door",
    "open the {colour} door last",
    "The target door is open.",
    "The target door is still closed.",
    "The closed target door is {distance} the agent.",
)
VISIT = Subgoal(
    "go to the target door",
    "go to the {colour} door",
    "The agent has arrived at the target door.",
    "The agent is not at the target door yet.",
    "The target door is {distance} the agent.",
)
