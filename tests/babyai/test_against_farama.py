"""The same actions in the same episodes, here and in Farama's BabyAI."""

import gymnasium
import numpy as np
import pytest
from minigrid.utils.baby_ai_bot import BabyAIBot

from hybrid_envs.babyai import reading
from hybrid_envs.babyai.instructions import ADJECTIVES, NOUNS, PLACES, parse
from hybrid_envs.errors import TaskError
from levels import level, play_in_both

ALL = [name.removeprefix("BabyAI-") for name in gymnasium.registry if name.startswith("BabyAI-")]
FEW = [
    *("BossLevel-v0", "KeyInBox-v0", "MiniBossLevel-v0", "OpenDoorsOrderN4Debug-v1"),
    *("PickupDistDebug-v0", "PutNextS5N2Carrying-v1"),
]
BEYOND_THE_BOT = ("KeyInBox", "Carrying")
# Mostly moves, or a random walk would never leave its room.
CHANCES = np.array([2, 2, 5, 2, 2, 2, 1]) / 16


def pytest_generate_tests(metafunc):
    if "name" in metafunc.fixturenames:
        is_thorough = metafunc.config.getoption("--all-ids")
        seeds = range(12 if is_thorough else 3)
        metafunc.parametrize("name, seeds", [(n, seeds) for n in (ALL if is_thorough else FEW)])


def test_random_actions(name, seeds):
    env, rng = level(name), np.random.default_rng(0)
    for seed in seeds:
        # The first episode runs to its time limit, unless it ends before.
        most = 10_000 if seed == 0 and "Boss" not in name else 300
        play_in_both(env, seed, lambda _: rng.choice(7, p=CHANCES), most)


def test_the_bots_wins(name, seeds):
    env, bots = level(name), {}

    def choose(env):
        if env.step_count == 0:
            bots[0] = BabyAIBot(env)
        return bots[0].replan()

    if not any(word in name for word in BEYOND_THE_BOT):
        assert "won" in [play_in_both(env, seed, choose)[0] for seed in seeds]
    else:
        rng = np.random.default_rng(0)
        endings = (play_in_both(env, i, lambda _: rng.choice(7, p=CHANCES)) for i in range(200))
        assert any(ending == "won" for ending, _ in endings)


@pytest.mark.parametrize("level_name", ["BossLevel-v0", "PickupDist-v0"])
def test_the_words_say_what_the_verifier_asks(level_name):
    env, places = level(level_name), dict(zip(("front", "right", "behind", "left"), PLACES[1:]))  # noqa: B905
    for seed in range(60):
        env.reset(seed=seed)
        words = parse(env.mission)
        clauses = reading._clauses(env.instrs)
        assert np.flatnonzero(words[:, 0]).tolist() == [number for number, *_ in clauses]
        for number, clause, *_ in clauses:
            assert words[number, 0] == reading.VERBS[type(clause)]
            said = [x for x in vars(clause).values() if hasattr(x, "obj_set")]
            read = [
                (ADJECTIVES[a], NOUNS[n], PLACES[p]) for a, n, p in words[number, 1:].reshape(2, 3)
            ]
            assert read[: len(said)] == [
                (x.color, x.type or "object", places.get(x.loc)) for x in said
            ]


def test_a_mission_is_read_however_it_is_typed():
    plain = parse("open the red door, then pick up a key on your left")
    assert (parse(" Open the RED door then  pick up a key on your left.\n") == plain).all()
    assert (parse("pick up a key on your left after you open the red door") == plain).all()


@pytest.mark.parametrize(
    "mission",
    [
        "",
        "get to the green goal square",
        "put the ball",
        "go to a key next to a box",
        "go to a key and go to a box and go to a door",
        "go to a key, then go to a box, then go to a door",
    ],
)
def test_other_sentences_are_refused(mission):
    with pytest.raises(TaskError, match="not in BabyAI's language"):
        parse(mission)
