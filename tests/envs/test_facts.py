"""What a user may name, and what they are told when it makes no sense."""

import dataclasses

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from hybrid_envs import Facts, TaskError, check_task
from hybrid_envs.goals import GoalTask
from mine import FACTS, NAMES, Mine
from support import load_task


def test_the_order_in_which_names_are_written_tells_nothing():
    def backwards(read):
        return lambda state: dict(reversed(read(state).items()))

    kinds = {kind: backwards(getattr(FACTS, kind)) for kind in ("milestones", "distances")}
    other, state = dataclasses.replace(FACTS, **kinds), Mine().reset(jax.random.PRNGKey(3))
    assert other.names(Mine()) == NAMES
    assert other.sight(Mine(), state).distances.tolist() == [
        abs(state["place"] - at) for at in (5, 0, 8, 3)
    ]


def test_a_manual_as_windows_saves_it_and_a_goal_as_people_type_it_are_the_same():
    typed = dataclasses.replace(FACTS, goal="Dig_Gold ", manual=f"\ufeff{FACTS.manual}\r\n")
    assert typed.names(Mine()) == NAMES


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"milestones": {"win": True}}, "must be a function"),
        ({"milestones": lambda s: [s["done"][0]]}, "gives a list; return a dict"),
        ({"milestones": lambda s: {}}, "at least one milestone"),
        ({"milestones": lambda s: {"dig gold": s["done"]}}, r"'dig gold' the shape \(4,\)"),
        ({"milestones": lambda s: {"dig gold": s["place"] / 8}}, "is a real number"),
        ({"milestones": lambda s: {"dig gold": True}}, "before any step"),
        ({"milestones": lambda s: {"a\nb": True}}, "one line"),
        ({"holdings": lambda s: {str(i): 0 for i in range(129)}}, "at most 128 holdings"),
        ({"holdings": lambda s: {"debt": -s["place"]}}, "'debt' is -"),
        ({"holdings": lambda s: {"wood": s["wood"]}}, "function for Facts' holdings"),
        ({"distances": lambda s: {"well": s["place"] - 3}}, "'well' is -"),
        ({"distances": lambda s: {"well": jnp.nan}}, "'well' is nan"),
        ({"distances": lambda s: {"well": s["place"] == 3}}, "is a flag"),
        ({"goal": "dig mold"}, "did you mean 'dig gold'"),
        ({"manual": ["Dig."]}, "manual must be text"),
        ({"span": 0}, "span must be a number above 0"),
    ],
)
def test_facts_that_make_no_sense_are_refused_with_the_cause(change, message):
    with pytest.raises(TaskError, match=message):
        check_task(Mine(), dataclasses.replace(FACTS, **change))


def test_facts_take_no_order_dependency_or_reward():
    fields = {field.name for field in dataclasses.fields(Facts)}
    assert fields == {"milestones", "holdings", "distances", "goal", "manual", "span"}


def test_a_goal_is_the_only_reward_and_the_end():
    task, key = GoalTask(Mine(), FACTS, "draw water"), jax.random.PRNGKey(0)
    start = task.reset(key) | {"bag": jnp.array([0, 0, 1])}
    at_well, at_quarry = (task.step(start | {"place": at}, 2, key)[1] for at in (3, 8))
    assert (at_well.reward, at_well.terminated, at_well.success) == (1, True, True)
    assert (at_quarry.reward, at_quarry.terminated, at_quarry.success) == (0, True, False)


def test_a_grids_state_answers_as_faramas_own_objects_do():
    env, rng = gymnasium.make("MiniGrid-DoorKey-5x5-v0").unwrapped, np.random.default_rng(0)
    env.max_steps = 10_000
    env.reset(seed=0)
    mirror, seen = load_task("MiniGrid-DoorKey-5x5-v0", 8).mirror(env), set()

    @jax.jit
    def ask(state):
        world = mirror.task.own_state(state)
        flags = world.carries("key", "yellow"), world.is_open(), world.is_on("goal")
        return *flags, world.distance_to("key"), world.distance_to("door", "red")

    door, won = next(cell for cell in env.grid.grid if cell and cell.type == "door"), False
    while not won:
        won = env.step(rng.integers(6))[2]
        to_key = np.inf
        for x, y in np.ndindex(5, 5):
            if (cell := env.grid.get(x, y)) and cell.type == "key":
                to_key = abs(np.subtract((x, y), env.agent_pos)).sum()
                to_key *= tuple(env.front_pos) != (x, y)
        expected = bool(env.carrying), door.is_open, won, to_key, np.inf
        assert ask(mirror.read()) == expected
        seen.add(to_key)
    assert {0, 1, np.inf} <= seen
