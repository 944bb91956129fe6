"""Whole runs with memory."""

import signal

import flax.linen as nn
import jax
import numpy as np
import pytest

import hybrid_jax
from hybrid_jax.errors import InputError
from hybrid_jax.ppo.memory import Memory
from hybrid_jax.storage.folder import RunFolder
from own_tasks import Cue
from support import ALONE

SETTINGS = {"env": Cue(), "steps": 20_000, "quiet": True}


class Recurrent(nn.Module):
    @nn.compact
    def __call__(self, inputs):
        hidden = Memory(nn.GRUCell(16))(inputs.flat(), inputs.first)
        return nn.Dense(2)(hidden), nn.Dense(1)(hidden)[..., 0]


class Leaky(nn.Module):
    @nn.compact
    def __call__(self, inputs):
        hidden = nn.Dense(8)(inputs.flat()) + nn.Dense(8)(inputs.hints)
        return nn.Dense(7)(hidden), nn.Dense(1)(hidden)[..., 0]


@pytest.mark.parametrize("own", [{}, {"network": Recurrent()}], ids=["ours", "a user's"])
def test_a_cue_is_remembered_in_training_and_by_the_loaded_policy(own, tmp_path):
    settings = own | {"learning_rate": 0.01} if own else {"memory": 16}
    assert hybrid_jax.train(**SETTINGS, **settings, out=tmp_path).summary["success"][0] > 0.95
    policy, task, sides = hybrid_jax.load_policy(tmp_path, **own), Cue(), np.arange(2)
    for shown in (sides, sides[::-1]):
        for time in range(task.max_steps):
            state = {"side": shown, "time": np.full(2, time)}
            actions = policy.act(task.observe(state), greedy=True)
        assert actions.tolist() == shown.tolist()
        policy.reset(np.ones(2, bool))


def test_without_memory_the_cue_is_a_coin_toss():
    assert hybrid_jax.train(**SETTINGS).summary["success"][0] == pytest.approx(0.5, abs=0.1)


def test_a_resume_is_exact(alone, tmp_path):
    def stop(rows):
        if rows[0]["step"] >= 9000:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        hybrid_jax.train(**ALONE, out=tmp_path, callback=stop, quiet=True)
    hybrid_jax.train(out=tmp_path, resume=True, quiet=True)
    ours, theirs = (RunFolder(run).checkpoints.latest()[1] for run in (tmp_path, alone))
    assert any("carry" in name and array.any() for name, array in ours.items())
    jax.tree.map(np.testing.assert_array_equal, ours | {"seconds": 0}, theirs | {"seconds": 0})
    assert (tmp_path / "metrics.csv").read_text() == (alone / "metrics.csv").read_text()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"memory": 8, "envs": 6, "minibatches": 4}, "must divide envs"),
        ({"memory": 8, "network": Recurrent()}, "takes the place of the setting memory"),
        ({"env": ALONE["env"], "standalone": True, "show_facts": True}, "no use for show_facts"),
        (ALONE | {"network": Leaky()}, "depends on inputs.hints"),
        ({"env": [Cue(), Cue()]}, "by their ids"),
        ({"stall_limit": 9}, "leave out stall_limit"),
        (
            {"env": "Navix-Empty-5x5-v0", "standalone": True, "observation": "full"},
            "can only be own",
        ),
    ],
)
def test_what_cannot_be_honoured_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        hybrid_jax.train(**SETTINGS | settings)
