"""Training on from a run, playing it on another task, and one policy for several tasks."""

import json
import shutil
import signal

import jax
import numpy as np
import pytest

import hybrid_jax
from hybrid_jax.config import Config
from hybrid_jax.conflicts import inherited
from hybrid_jax.errors import InputError
from hybrid_jax.storage.folder import RunFolder
from hybrid_jax.storage.trees import unpack
from support import ALONE, TINY

pytestmark = pytest.mark.filterwarnings("ignore:in . of . seeds")
SEVERAL = ["MiniGrid-DoorKey-5x5-v0", "MiniGrid-LavaGapS5-v0"]


def test_a_run_begins_with_the_weights_of_its_seeds_and_soon_needs_their_folder_no_more(
    alone, tmp_path
):
    earlier = shutil.copytree(alone, tmp_path / "earlier")
    settings = {"start_from": earlier, "seed": 1, "learning_rate": 0, "steps": 4096}
    with pytest.raises(KeyboardInterrupt):
        stop = lambda rows: signal.raise_signal(signal.SIGINT)  # noqa: E731
        hybrid_jax.train(**settings, out=tmp_path / "next", callback=stop, quiet=True)
    shutil.rmtree(earlier)
    result = hybrid_jax.train(out=tmp_path / "next", resume=True, quiet=True)
    assert result.config.standalone and result.config.env == ALONE["env"]
    wanted = {"state": {"learning": {"params": result.params}}}
    first = unpack(RunFolder(alone).last_checkpoint()[1], wanted)["state"]["learning"]["params"]
    jax.tree.map(lambda a, b: np.testing.assert_array_equal(a, b[::-1]), result.params, first)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"hidden": [32]}, "has hidden: .64, 64., which its weights need"),
        ({"standalone": False}, "has standalone: True"),
        ({"env": "CartPole-v1", "method": "ppo"}, "has no observation full"),
        ({"start_from": "nowhere"}, "it is not a run"),
    ],
)
def test_weights_that_do_not_fit_are_refused(alone, settings, message):
    with pytest.raises(InputError, match=message):
        hybrid_jax.train(**{"start_from": alone} | settings)


def test_a_run_on_another_task_or_by_another_method_keeps_what_still_holds():
    earlier = Config(env="a", goal="dig", standalone=True, memory=8, entropy=0.5)
    other_method, other_task = (
        inherited(earlier, Config(**s)) for s in ({"method": "ppo"}, {"env": "b"})
    )
    assert (other_method["goal"], other_task["memory"]) == ("dig", 8)
    assert not {"goal", "entropy", "method"} & other_task.keys()
    assert inherited(earlier, Config())["entropy"] == 0.5


def test_a_policy_is_played_on_another_task(alone, run):
    results = hybrid_jax.evaluate(alone, env="MiniGrid-Fetch-5x5-N2-v0")
    assert (results["env"], results["trained_on"]) == ("MiniGrid-Fetch-5x5-N2-v0", ALONE["env"])
    assert results["length"] != json.loads((alone / "summary.json").read_text())["length"]
    assert min(hybrid_jax.evaluate(run, 32, env="MiniGrid-DoorKey-6x6-v0")["success"]) > 0.8
    with pytest.raises(InputError, match="made for DoorKey, not Empty"):
        hybrid_jax.evaluate(run, env="MiniGrid-Empty-5x5-v0")
    with pytest.raises(InputError, match="has no plane"):
        hybrid_jax.evaluate(run, env="MiniGrid-LavaGapS5-v0")


def test_several_tasks_train_one_policy_and_each_has_the_result_that_it_has_alone(tmp_path):
    settings = TINY | {"env": SEVERAL, "steps": 100_000, "eval_episodes": 128}
    result = hybrid_jax.train(**settings, out=tmp_path, quiet=True)
    by_task, last = result.summary["by_task"], result.metrics[-1]
    assert result.summary["return"][0] == pytest.approx(
        np.mean([by_task[t]["return"] for t in SEVERAL]), abs=1e-4
    )
    assert last["episodes"] == sum(last[name] for name in last if name.startswith("episodes_on"))
    assert last["eval_success_on_minigrid_lavagaps5_v0"] == by_task[SEVERAL[1]]["success"][0] > 0.9
    own = hybrid_jax.evaluate(tmp_path, 64, env=SEVERAL[0])
    assert min(own["success"] + by_task[SEVERAL[0]]["success"]) > 0.95
    assert own["return"] == pytest.approx(by_task[SEVERAL[0]]["return"], abs=0.035)  # two losses


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (f"{SEVERAL[0]},{SEVERAL[0]}", "different ids"),
        (f"{SEVERAL[0]},CartPole-v1", "different observations"),
        ("CartPole-v1,Acrobot-v1", "different observations"),
    ],
)
def test_tasks_that_one_policy_cannot_play_are_refused(env, message):
    pytest.importorskip("gymnax")
    with pytest.raises(InputError, match=message):
        hybrid_jax.train(env=env)
