"""From a free-text step to a subgoal, by verb and object.

Embeddings cannot do this: MiniLM puts "drop the key" at 0.93 to "pick up the key".
"""

import re
from collections.abc import Collection

from hybrid_envs.minigrid import cells
from hybrid_envs.minigrid import vocabulary as sg

_TAKE = r"pick up|pick|take|grab|get|collect|fetch|retrieve|lift"
_DROP = r"put down|drop|release|set down"
_GO = r"(?:go|move|walk|navigate|head|proceed|get|step)(?: \w+)? (?:to|onto|towards?)|reach|enter"
_UNLOCK = r"unlock|open|use (?:\w+ ){0,2}key (?:on|to (?:unlock|open))"
_FILLER = "|".join(
    ("the", "a", "an", "next", "closed", "locked", "hidden", "blocking", *cells.COLOURS)
)

# The first row whose subgoal the task has, and whose words match, is taken.
_READINGS = (
    (sg.OPEN_TARGET, "open", "target door"),
    (sg.VISIT, _GO, "(?:target )?door"),
    (sg.GATES, "open", "doors|closed door|next door"),
    (sg.UNLOCK, _UNLOCK, "door"),
    (sg.GATES, "open", "door"),
    (sg.OPEN_TARGET, "open", "door"),
    (sg.OPEN_BOX, "open|toggle", "box"),
    (sg.TAKE_KEY, _TAKE, "key"),
    (sg.DROP_KEY, _DROP, "key"),
    (sg.TAKE_OBSTACLE, _TAKE, "obstacle"),
    (sg.DROP_OBSTACLE, _DROP, "obstacle|ball"),
    (sg.FETCH, _TAKE, "target"),
    (sg.TAKE_OBSTACLE, _TAKE, "ball"),
    (sg.FETCH, _TAKE, "ball|box|key"),
    (sg.REACH, _GO, "goal"),
)


def ground(step: str, names: Collection[str]) -> str | None:
    """Which of `names` the step commands. A condition or a negation commands nothing."""
    if step in names:
        return step
    text = " ".join(re.findall(r"[\w']+", step.lower()))
    if text in names:
        return text
    text = re.sub(r"^(put|set|pick) (.+?) (down|up)\b", r"\1 \3 \2", text)
    if re.search(r"\b(?:if|unless|not|never|don't)\b", text):
        return None
    for subgoal, verbs, things in _READINGS:
        pattern = rf"(?:(?:then|first|next|finally) )?(?:{verbs}) (?:(?:{_FILLER}) )*(?:{things})\b"
        if subgoal.name in names and re.match(pattern, text):
            return subgoal.name
    return None
