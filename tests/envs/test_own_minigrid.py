"""A user's `MiniGridEnv` is reproduced exactly, or refused with the step at which it is not."""

import random
from unittest import mock

import gymnasium
import jax
import numpy as np
import pytest
from minigrid import envs, wrappers
from minigrid.core.world_object import Ball, Box, Door, Floor, Goal, Key, Lava, Wall

import hybrid_envs
import hybrid_jax
from hybrid_envs import TaskError
from hybrid_envs.minigrid.families import inherited_family
from hybrid_envs.minigrid.farama import make_farama
from hybrid_jax.assembly import assemble, configure
from hybrid_jax.errors import InputError
from own_tasks import Room
from support import TINY, load_task


class Trap(envs.DoorKeyEnv):
    def step(self, action):
        seen, reward, terminated, truncated, info = super().step(action)
        return (
            (seen, -1, True, truncated, info)
            if self.carrying
            else (seen, reward, terminated, truncated, info)
        )


class FlatReward(Room):
    def _reward(self):
        return 1


class EarlyEnd(Room):
    def step(self, action):
        seen, reward, terminated, _, info = super().step(action)
        return seen, reward, terminated, self.step_count >= self.max_steps - 1, info


class Ghost(Wall):
    def can_overlap(self):
        return True


class RareGhost(Room):
    def furnish(self):
        super().furnish()
        if self._rand_int(0, 40) == 0:
            self.place_obj(Ghost())


class Hinted(Room):
    def gen_obs(self):
        return super().gen_obs() | {"hint": self.agent_pos}


class Unseeded(Room):
    def furnish(self):
        self.put_obj(Goal(), *np.random.default_rng().integers(1, 5, 2))


class Cluttered(Room):
    def furnish(self):
        nested = Box("red", Box("green", Key("blue")))
        for thing in (Goal("red"), Goal(), Floor("blue"), Wall("red"), Lava(), nested):
            self.place_obj(thing)
        self.place_obj(Door("blue", is_locked=True))
        self.place_obj(Ball(random.choice(["red", "grey"])))


class Errand(Room):
    def furnish(self):
        self.parcel = Ball(self._rand_color())
        for thing in (self.parcel, Key("red"), Lava()):
            self.place_obj(thing)

    def step(self, action):
        seen, reward, terminated, truncated, info = super().step(action)
        won = self.carrying is self.parcel
        return seen, self._reward() if won else reward, terminated or won, truncated, info


@pytest.fixture
def registered():
    added = []

    def register(env_id, entry_point, **options):
        added.append(env_id)
        gymnasium.register(env_id, entry_point, **options)
        return env_id

    yield register
    for env_id in added:
        del gymnasium.registry[env_id]


def test_an_id_that_looks_like_a_familys_does_not_get_its_rules(registered):
    env_id = registered("MiniGrid-DoorKey-Trap-v0", Trap, kwargs={"size": 5})
    with pytest.raises(
        InputError, match=r"at step \d \(.*pickup\) it gives reward -1, terminated T"
    ):
        hybrid_jax.train(env=env_id, layouts=64, eval_episodes=1)


def test_a_patch_to_faramas_own_class_is_noticed(monkeypatch):
    monkeypatch.setattr(envs.EmptyEnv, "_reward", lambda self: 2, raising=False)
    with pytest.raises(TaskError, match="gives reward 2"):
        load_task("MiniGrid-Empty-5x5-v0", 4)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (FlatReward, r"forward\) it gives reward 1, terminated True .* not reward 0\.98"),
        (EarlyEnd, "at step 59 .* truncated True, not"),
        (RareGhost, r"forward\) its image\["),
        (Hinted, "observations of its own"),
        (Unseeded, "different layouts for one reset seed"),
        (lambda: wrappers.PositionBonus(Room()), "wrapper PositionBonus"),
        (lambda: gymnasium.wrappers.TimeLimit(Room(), 10), "pass max_steps=10"),
        (lambda: gymnasium.make("MiniGrid-Dynamic-Obstacles-5x5-v0"), "not MiniGrid's seven"),
        (lambda: gymnasium.make("CartPole-v1"), "no MiniGridEnv"),
        (lambda: Room, r"pass an instance, Room\("),
    ],
)
def test_what_differs_from_minigrid_is_refused(make, message):
    with pytest.raises(TaskError, match=message):
        load_task(make(), 128)


def test_a_method_replaced_on_the_object_is_refused():
    env = Room()
    env._reward = lambda: 5
    with pytest.raises(TaskError, match="_reward was replaced"):
        load_task(env, 4)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (Cluttered, {"size": 7, "agent_view_size": 3}),
        (Cluttered, {"size": 9, "agent_view_size": 11, "max_steps": 37}),
        (Errand, {"see_through_walls": True}),
    ],
)
def test_a_subclass_equals_itself_on_fresh_episodes(registered, kind, options):
    env_id = registered("Own-v0", kind, kwargs=options)
    ours, theirs = hybrid_envs.make(env_id, layouts=16), kind(**options)
    rng, endings = np.random.default_rng(0), set()
    for seed in range(1000, 1030):
        theirs.reset(seed=seed)
        timestep, over = ours.from_minigrid(theirs), False
        while not over:
            action = rng.choice([0, 1, 2, 2, 3, 4, 5])
            timestep = jax.device_get(ours.step(timestep, action))
            seen, reward, terminated, truncated, _ = theirs.step(action)
            np.testing.assert_array_equal(timestep.observation, seen["image"])
            assert timestep.reward == pytest.approx(reward)
            assert (timestep.step_type == 2, timestep.info["truncated"]) == (terminated, truncated)
            over = terminated or truncated
        endings.add((terminated, reward > 0))
    assert endings == {(True, True), (True, False), (False, False)}


def test_the_users_object_and_random_generators_are_left_as_they_were():
    env = Cluttered(size=7)
    env.reset(seed=3)
    before = env.grid.encode().tolist(), random.getstate(), np.random.get_state()[1].tolist()
    first, second = load_task(env, 16), load_task(env, 16)
    assert before == (
        env.grid.encode().tolist(),
        random.getstate(),
        np.random.get_state()[1].tolist(),
    )
    assert env.step(0)[0]["image"].shape == (7, 7, 3)
    np.testing.assert_array_equal(first.starts.what, second.starts.what)


def test_the_way_of_winning_is_read_from_the_episodes():
    assert load_task(Errand(), 16).family.name == "Fetch"
    assert load_task(envs.DoorKeyEnv(size=7), 16).family.name == "DoorKey"


class Level(Room):
    def __init__(self, lava=0):
        super().__init__()
        self.lava = lava

    def set_lava(self, lava):  # which makes the option look like state that changes
        self.lava = lava

    def furnish(self):
        for thing in [Goal(), *(Lava() for _ in range(self.lava))]:
            self.place_obj(thing)


def test_a_task_that_was_edited_under_its_id_is_not_taken_for_the_old_one(registered, tmp_path):
    env_id = registered("Level-v0", Level, kwargs={"lava": 1})
    hybrid_jax.train(**TINY | {"env": env_id}, out=tmp_path, quiet=True)
    assert hybrid_jax.load_agent(tmp_path).subgoal is None
    gymnasium.registry[env_id].kwargs["lava"] = 2
    with pytest.raises(InputError, match="other code or settings"):
        hybrid_jax.evaluate(tmp_path)
    with mock.patch.dict(gymnasium.registry):
        del gymnasium.registry[env_id]
        with pytest.raises(InputError, match="again as --env MODULE:Level-v0"):
            hybrid_jax.evaluate(tmp_path)


class TwoLocks(Room):
    def furnish(self):
        for column, colour in ((3, "red"), (6, "blue")):
            self.grid.vert_wall(column, 0)
            self.put_obj(Door(colour, is_locked=True), column, 2)
            self.put_obj(Key(colour), column - 1, 5)
        self.put_obj(Goal(), 7, 7)

    def place_agent(self):
        super().place_agent(size=(3, 9))


def test_behind_two_locks_the_plan_opens_the_first_and_the_run_says_so():
    with pytest.warns(UserWarning, match="in 100% of TwoLocks's layouts"):
        _, recording = assemble(
            *configure(None, {"env": TwoLocks(9), "layouts": 4, "eval_episodes": 1})
        )
    assert recording.family == "DoorKey"


def test_the_listed_ids_are_all_that_faramas_built_in_classes_have():
    specs = [spec for name, spec in gymnasium.registry.items() if name.startswith("MiniGrid-")]
    plain = [s.id for s in specs if "WFC" not in s.id and "Dynamic" not in s.id]
    assert sorted(i for i in plain if inherited_family(make_farama(i))) == list(hybrid_envs.IDS)


class Tolled(Room):
    def __init__(self, toll=0.0):
        super().__init__()
        self.toll = toll

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward - self.toll, *rest


def test_an_option_that_changes_the_rules_is_noticed_in_a_class_that_has_passed():
    task, free, tolled = load_task(Tolled(), 8), Tolled(), Tolled(toll=0.1)
    for env in (free, tolled):
        env.reset(seed=0)
    task.mirror(free)
    with pytest.raises(TaskError, match="reward"):
        task.mirror(tolled)
