import pytest

from hybrid_jax.authoring.grounding import ground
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
}
NOT_SCORES = [
    *("", "85", "Output: 10", "3.5", "-0.5", "score = -1", "11/10", "1/0", "1e-3", "2,000", "nan"),
    *("0.3-0.6", "0.3 to 0.6", "1 step away", "1. Pick up the key", "0.5 units remain", "[4 - 3]"),
    *("<think>so 0.4", "I cannot tell.", "The door is 1 cell away"),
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
        ('["a", "b', None),
        ("[1, 2]", None),
        ("Task: do it\nCurrent state: a room", None),
        ("```python\nwhile True: pass\n```", None),
    ],
)
def test_plans(text, plan):
    assert read_plan(Reply(text)) == plan


KEY, DROP, UNLOCK, GOAL = NAMES = [
    "pick up the key",
    "put down the key",
    "unlock the door",
    "go to the goal",
]


@pytest.mark.parametrize(
    ("step", "name"),
    [
        ("Grab the yellow key.", KEY),
        ("Drop the key", DROP),
        ("Use the key to unlock the door", UNLOCK),
        ("Then walk over to the green goal", GOAL),
        ("Put the key down.", DROP),
        ("Put the key in the lock", None),
        ("Close the door", None),
        ("Do not drop the key", None),
        ("Open the door if it is shut", None),
        ("Move to the left of the goal", None),
        ("Open the box", None),
    ],
)
def test_grounding(step, name):
    assert ground(step, NAMES) == name
