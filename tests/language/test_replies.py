import math
import random

import pytest

from hybrid_jax.language.llm import Reply
from hybrid_jax.language.replies import read_plan, read_score, read_yes

SCORES = {
    "0.7": 0.7,
    "Score: .25": 0.25,
    "**0.9**": 0.9,
    "1": 1,
    "0.": 0,
    "7/10": 0.7,
    "3 out of 4": 0.75,
    "0,7": 0.7,
    "60% of the way": 0.6,
    "[0.35] because the key is near": 0.35,
    "<think>maybe 0.1, or 0.2</think>\n0.8": 0.8,
    "Yes.": 1,
    '{"score": 0.4}': 0.4,
    "The score is 0.3": 0.3,
    "0.5 percent": 0.005,
    "0.6\n- 2 doors are left": 0.6,
    "[THINK]0.1[/THINK]0.2": 0.2,
}
NOT_SCORES = [
    *("", "85", "Output: 10", "3.5", "-0.5", "score = -1", "11/10", "1/0", "1e-3", "2,000", "nan"),
    *("0.3-0.6", "0.3 to 0.6", "1 step away", "1. Pick up the key", "0.5 units remain", "[4 - 3]"),
    *("<think>so 0.4", "I cannot tell.", "The door is 1 cell away"),
    *("<0.5", "0.7 out of ten", "9" * 400 + "/" + "9" * 400, "- 0.5"),
]


@pytest.mark.parametrize(
    ("text", "score"), [*SCORES.items(), *((text, None) for text in NOT_SCORES)]
)
def test_scores(text, score):
    assert read_score(Reply(text)) == pytest.approx(score)


def test_a_number_that_was_cut_off_is_malformed():
    assert read_score(Reply("The answer is 0.", cut_off=True)) is None
    assert read_score(Reply("Score: 0.", cut_off=True)) is None


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        *(
            (text, 1)
            for text in (
                "DONE",
                "done.",
                "Yes, it has the key",
                "Answer: **DONE**",
                "<think>no</think>yes",
            )
        ),
        *((text, 0) for text in ("NOT DONE", "Not yet done", "CONTINUE", "No, it is not done")),
        *((text, 0) for text in ("'No'", "Not quite", "__no__")),
        *((text, None) for text in ("No idea", "Not sure", "Yes and no", "No doubt, yes.")),
        ("No question about it, yes", None),
        *(
            (text, None)
            for text in ("DON'T STOP", "DONE or CONTINUE", "Done? Hardly", "Nothing", "UNDONE", "")
        ),
    ],
)
def test_verdicts(text, verdict):
    assert read_yes(Reply(text)) == verdict


@pytest.mark.parametrize(
    ("text", "first_token", "chance"),
    [
        ("Yes", {"Yes": 0.4, " yes": 0.2, "No": 0.2, "The": 0.1}, 0.75),
        ("DONE", {"D": 0.6, "CONT": 0.2}, 0.75),
        ("No", {"No": 0.9}, 0),
        ("The agent", {"The": 0.5, "Yes": 0.1, "No": 0.3}, 0.25),
        ("The agent", {"The": 0.9, "Yes": 0.001, "No": 0.003}, None),
        ("DON'T", {"D": 0.9}, None),
        ("<think>hm</think>No", {"<think>": 0.8, "Yes": 0.2}, 0),
        ("Yes", {"<think>": 0.9999, "No": 1e-8}, 1),
        ("Yes", {"Okay": 0.6, "No": 0.3, "Yes": 0.01}, 1),
        ("No, wait</think>Yes", {"No": 0.9, "Yes": 0.1}, 1),
        ("No", {"Yes": 0.6, "No": 0.4}, 0.6),  # drawn by a server that takes no temperature
        ("Yes", {"ĠYes": 0.3, "▁no": 0.1}, 0.75),
        ("Not sure", {"Not": 0.9}, None),
        ("DONE or CONTINUE", {"DONE": 0.9}, None),
    ],
)
def test_token_probabilities_count_only_when_they_are_of_a_verdict(text, first_token, chance):
    assert read_yes(Reply(text, first_token)) == pytest.approx(chance)


@pytest.mark.parametrize(
    ("text", "plan"),
    [
        ('["a", "b"]', ["a", "b"]),
        ('```json\n{"plan": ["a"]}\n```', ["a"]),
        ("Here is the plan:\n1. a\n\n2) b\n- c\nStep 4: d", ["a", "b", "c", "d"]),
        ("First: a\nThen: b\nKey: c\n**Step 4:** d\nNote: e", ["a", "b", "Key: c", "d"]),
        ('Here it is:\n```json\n["a"]\n```\nGood luck.', ["a"]),
        ('Plan: ["a", "b"]', ["a", "b"]),
        ("## Plan\r\n[1] a\r\n---\r\n[2] b", ["a", "b"]),
        ("Step 1 - a\nSubgoal 2: b\nGo to: [1, 2]", ["a", "b", "Go to: [1, 2]"]),
        ("1. a 2. b 3. c", ["a", "b", "c"]),
        ("Here is the plan: 1) a, 2) go to (1, 3) now", ["a", "go to (1, 3) now"]),
        ("Plan: a -> b → c", ["a", "b", "c"]),
        ("1. a -> it is held\n2. go to row 2. Stop", ["a -> it is held", "go to row 2. Stop"]),
        ("```python\nplan = ['a', \"b's\", 'c\\'s']\n```", ["a", "b's", "c's"]),
        ('Plan:\n[{"step": 1, "action": "a"}, {"step": 2, "action": "b"}]', ["a", "b"]),
        ('{"steps": [{"action": "open", "object": "door"}]}', ["open door"]),
        ("I'm sorry, but I can't help with that.", None),
        ("Sorry, I was wrong.\n1. a\n2. b", ["a", "b"]),
        ('[{"step": 1}]', None),
        ('["a", "b', None),
        ("[1, 2]", None),
        ("Task: do it\nCurrent state: a room", None),
        ("```python\nwhile True: pass\n```", None),
    ],
)
def test_plans(text, plan):
    assert read_plan(Reply(text)) == plan


def test_no_step_is_dropped_or_shortened():
    steps = [f"step number {n} " + "and so on " * 20 + "now" for n in range(30)]
    assert read_plan(Reply("\n".join(steps))) == steps


def test_a_list_that_was_cut_off_is_a_plan_but_reasoning_is_not():
    assert read_plan(Reply("1. a\n2. b\n3. pick u", cut_off=True)) == ["a", "b"]
    for text in (
        "The door is locked.\npick up the key\nunlock the door\nBut",
        "<think>\n1. a\n2. b\n3.",
        "Okay, the door is locked.\n1. pick up the key\n2. unlock the door\nBut",
        'The door is locked.\n["a", "b"]\nBut is that',
    ):
        assert read_plan(Reply(text, cut_off=True)) is None


PIECES = [*"*-_ \n\t.,:/%[]{}\"'`#<>019eé٣\x1b\x00", "yes", "no", "not ", "score", "step ", "```"]
PIECES += ["<think>", "</think>", "out of", "plan:", "put ", "- ", "first:", "\\ud800", "1. "]


def test_mangled_replies_give_a_value_in_range_or_none():
    rng, found = random.Random(0), 0
    for _ in range(5000):
        text = "".join(rng.choices(PIECES, k=rng.randrange(10)))
        chances = {rng.choice(PIECES): rng.choice([0, 0.3, 1, -1, math.nan]) for _ in range(3)}
        reply = Reply(text, chances, cut_off=rng.random() < 0.3)
        values = [value for value in (read_score(reply), read_yes(reply)) if value is not None]
        assert all(0 <= value <= 1 for value in values), reply
        assert all(step and step.isprintable() for step in read_plan(reply) or []), reply
        found += bool(values)
    assert found > 200


@pytest.mark.parametrize("start", ["", "yes", "0.5", "score"])
def test_reading_is_linear(start):
    """Work in proportion to the square of these lengths would take hours."""
    for piece in [
        "*",
        " ",
        "- ",
        "\n",
        "9",
        "[",
        "`",
        "<think>",
        "a",
        " \n",
        ".",
        "'",
        '\\"',
        "{\n",
    ]:
        reply = Reply(start + piece * (300_000 // len(piece)) + "?")
        assert read_score(reply) in (None, 0, 1) or 0.5 <= read_score(reply) <= 0.6
        assert read_yes(reply) in (None, 1) and len(read_plan(reply) or []) <= 1
