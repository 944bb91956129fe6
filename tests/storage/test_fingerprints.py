import dataclasses
import functools
import json
import os
import subprocess
import sys

import gymnasium
import navix
import pytest

import hybrid_envs  # noqa: F401 (registers MiniGrid's ids)
from hybrid_jax.errors import InputError
from hybrid_jax.storage import objects
from hybrid_jax.storage.fingerprints import fingerprint

SOURCE = """
import functools, logging, threading
import flax.linen as nn, gymnasium, gymnax, jax, jax.numpy as jnp, minigrid, navix
from hybrid_envs import Caption, Checklist

GAIN = 2.0
log, lock = logging.getLogger(__name__), threading.Lock()

@jax.jit
def squash(x):
    return jnp.tanh(GAIN * x)

class Net(nn.Module):
    width: int = 8

    @property
    def heads(self):
        return 7

    @nn.compact
    def __call__(self, x):
        hidden = squash(nn.Dense(self.width)(x))
        return nn.Dense(self.heads)(hidden)

def make_scorer(weight):
    def score(subgoal, caption):
        with lock:
            log.debug(caption)
        return weight * (subgoal in {"a", "b", "c"})
    return score

everything = (
    Net(),
    make_scorer(0.5),
    Checklist("win", {"go": lambda s: Caption(s.time > 3, 1)}, span=4),
    navix.make("Navix-Empty-5x5-v0", reward_fn=lambda *step: 1.25),
    gymnax.make("CartPole-v1"),
    gymnasium.make("MiniGrid-DoorKey-5x5-v0"),
)
"""


def built(source, name="everything"):
    namespace = {"__name__": "experiment"}
    exec(source, namespace)
    return namespace[name]


def test_another_process_file_and_layout_give_the_same_fingerprint(tmp_path):
    edited = "# a comment\n\n" + SOURCE.replace("hidden", "features").replace(
        "def squash(x):", 'def squash(x):\n    """A docstring."""\n    # and a comment'
    )
    show = (
        "from hybrid_jax.storage.fingerprints import fingerprint as f; print(f(everything).whole)"
    )
    (tmp_path / "moved.py").write_text(edited + show)
    printed = subprocess.check_output(
        [sys.executable, tmp_path / "moved.py"], env=os.environ | {"PYTHONHASHSEED": "7"}, text=True
    )
    assert printed.split()[-1] == fingerprint(built(SOURCE)).whole


@pytest.mark.parametrize(
    "old, new",
    [
        ("Net(),", "Net(16),"),
        ("jnp.tanh", "jnp.sin"),
        ("GAIN = 2.0", "GAIN = 3.0"),
        ("return 7", "return 3"),
        ("make_scorer(0.5)", "make_scorer(0.25)"),
        ("s.time > 3", "s.time > 4"),
        ('"go":', '"stay":'),
        ("Navix-Empty-5x5", "Navix-Empty-6x6"),
        ("*step: 1.25", "*step: 1.5"),
        ("lambda *step: 1.25", "navix.rewards.free"),
        ("CartPole-v1", "Acrobot-v1"),
        ("DoorKey-5x5", "DoorKey-6x6"),
        ('DoorKey-5x5-v0"', 'DoorKey-5x5-v0", max_steps=9'),
    ],
)
def test_other_code_or_settings_give_another_fingerprint(old, new):
    before, after = fingerprint(built(SOURCE)), fingerprint(built(SOURCE.replace(old, new)))
    assert before.whole != after.whole and before.core != after.core


def test_what_a_library_function_captures_counts():
    gymnax = pytest.importorskip("gymnax")
    env, params = gymnax.make("CartPole-v1")
    values = [
        (env, params),
        (env, params.replace(gravity=1.0)),
        navix.rewards.compose(navix.rewards.free, navix.rewards.time_cost),
        navix.rewards.compose(navix.rewards.free, navix.rewards.action_cost),
        functools.partial(navix.rewards.time_cost, cost=0.1),
        functools.partial(navix.rewards.time_cost, cost=0.2),
    ]
    assert len({fingerprint(value).core for value in values}) == len(values)


class Counting:
    made = 0

    def __init__(self, weight):
        self.weight, self.calls, self._cache, self.asked = weight, 0, {}, []
        Counting.made += 1

    @functools.cached_property
    def table(self):
        return [self.weight]

    def __call__(self, subgoal, caption):
        self.calls += 1
        self.asked.append(caption)
        self._cache[subgoal, caption] = self.table[0]
        return self.weight


def counting_closure():
    calls, cache = 0, {}

    @functools.cache
    def score(subgoal, caption):
        nonlocal calls
        calls += 1
        cache[caption] = calls
        return 0.5

    return score


@pytest.mark.parametrize("make", [lambda: Counting(0.5), counting_closure])
def test_caches_and_counters_do_not_count(make):
    used = make()
    before = fingerprint(used)
    used("go", "near")
    assert fingerprint(used) == before == fingerprint(make())
    assert fingerprint(Counting(0.25)).core != before.core


def test_playing_or_filming_an_environment_does_not_change_it():
    env = gymnasium.make("MiniGrid-DoorKey-5x5-v0", render_mode="rgb_array")
    env.reset(seed=0)
    env.step(env.action_space.sample())
    env.render()
    assert fingerprint(env) == fingerprint(gymnasium.make("MiniGrid-DoorKey-5x5-v0"))


def test_deep_and_much_shared_objects_are_hashed():
    """Following every reference would take 2 ** 5000 steps."""
    one, other = ([1], [2])
    shared = ()
    for _ in range(5000):
        shared = (shared, shared)
    one += [one, shared]
    other += [other, shared]
    assert fingerprint(one).whole != fingerprint(other).whole


@dataclasses.dataclass
class Given:
    scorer: object = None
    needed_again = []

    @property
    def given(self):
        return {"scorer": self.scorer} if self.scorer else {}


def check(then, now, edit=lambda checks: None):
    record = objects.describe(Given(then)) | {"first_format": 2}
    edit(record["object_checks"])
    objects.check(Given(now), record, "run", all_needed=False)


def test_only_a_sure_difference_is_refused():
    with pytest.raises(InputError, match="has other code or settings.*Counting"):
        check(Counting(0.5), Counting(0.25))
    with pytest.raises(InputError, match="trained without scorer="):
        check(None, Counting(0.5))
    with pytest.warns(UserWarning, match="another version of python"):
        check(Counting(0.5), Counting(1), lambda c: c["scorer"]["versions"].update(python="3.0"))
    with pytest.warns(UserWarning, match="may not be"):
        check(Counting(0.5), Counting(1), lambda checks: checks.pop("scorer"))
    with pytest.warns(UserWarning, match="something that it holds has changed"):
        check(Counting([1]), Counting([1, 2]))


def test_only_a_name_and_hashes_are_recorded():
    record = objects.describe(Given(functools.partial(Counting, weight="sk-secret")))
    assert record["objects"]["scorer"]["name"] == "Counting"
    assert "secret" not in json.dumps(record) and "/" not in json.dumps(record)
