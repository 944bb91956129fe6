import json
import warnings

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hybrid_jax
from hybrid_jax.errors import InputError, TrainingError
from hybrid_jax.language.asking import Asker
from hybrid_jax.language.llm import Request
from hybrid_jax.storage.metrics import read_rows
from hybrid_jax.training.display import progress_bar
from hybrid_jax.training.health import Health, signs_for
from hybrid_jax.training.rows import rows_of
from support import TINY, row

pytestmark = pytest.mark.filterwarnings("ignore:in . of . seeds")


def tiny(**settings):
    return hybrid_jax.train(**TINY | settings, quiet=True)


def weights(params):
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(params)])


def test_a_default_run_solves_doorkey_and_says_so(run):
    summary = json.loads((run / "summary.json").read_text())
    assert (
        len(summary["success"]) == 2
        and min(summary["success"]) >= 0.95
        and min(summary["return"]) > 0.9
    )
    assert summary["advances_per_episode"] == pytest.approx(2, abs=0.2) and not summary["warnings"]
    last = read_rows(run / "metrics.csv")[-1]
    assert last["step"] == summary["steps"] and last["horizon"] == 1
    assert (
        last["eval_success"] == pytest.approx(summary["success"][1])
        and last["return"] != last["shaped_return"]
    )


def test_one_seed_gives_one_result_whatever_runs_beside_it():
    both, alone = tiny(seeds=2), tiny(seed=1)
    np.testing.assert_array_equal(weights(alone.params), weights(tiny(seed=1).params))
    np.testing.assert_allclose(weights(row(both.params, 1)), weights(alone.params), atol=1e-4)
    assert not np.allclose(weights(row(both.params, 0)), weights(alone.params), atol=1e-2)


def test_a_sweep_point_equals_the_run_with_that_setting():
    swept = tiny(sweep={"learning_rate": [1e-3, 3e-3]})
    assert swept.summary["lanes"][1] == {"learning_rate": 3e-3, "seed": 0}
    np.testing.assert_allclose(
        weights(row(swept.params, 1)), weights(tiny(learning_rate=3e-3).params), atol=1e-4
    )


def test_make_train_is_pure_and_equals_train():
    train_fn = hybrid_jax.make_train(hybrid_jax.Config(**TINY | {"steps": 1024}))
    keys, rates = jax.vmap(jax.random.PRNGKey)(jnp.arange(2)), jnp.array([1e-3, 3e-3])
    traced = jax.jit(jax.vmap(train_fn)).trace(keys, learning_rate=rates)
    assert "callback" not in str(traced.jaxpr)
    trained = traced.lower().compile()(keys, learning_rate=rates)
    expected = tiny(steps=1024, seed=1, learning_rate=3e-3).params
    np.testing.assert_allclose(weights(row(trained.params, 1)), weights(expected), atol=1e-3)


def test_the_program_for_an_accelerator_gives_the_same_result(monkeypatch):
    """It vmaps the seeds on a device, and has no kernels. Here it runs on whatever there is."""
    expected = tiny(steps=1024, seeds=3)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    np.testing.assert_allclose(
        weights(tiny(steps=1024, seeds=3).params), weights(expected.params), atol=1e-3
    )


@pytest.mark.parametrize(
    "sizes",
    [
        {"envs": 1, "rollout": 1, "minibatches": 1, "layouts": 1, "eval_episodes": 1},
        {"envs": 2, "rollout": 256, "minibatches": 1, "epochs": 3, "embedding_size": 0},
    ],
)
def test_sizes_at_which_the_compiler_drops_inputs(sizes):
    result = tiny(env="MiniGrid-Empty-5x5-v0", steps=2048, **sizes)
    assert result.summary["steps"] == 2048 and sum(row["episodes"] for row in result.metrics) >= 20


def test_a_callers_64_bit_mode_changes_nothing(tmp_path):
    with jax.enable_x64(True):
        result = tiny(out=tmp_path)
        assert hybrid_jax.evaluate(tmp_path)["return"] == result.summary["return"]
    assert result.metrics == tiny().metrics


def test_plain_ppo_is_told_the_mission():
    """Two things lie in the room, so guessing wins about half of the episodes."""
    summary = hybrid_jax.train(
        env="MiniGrid-Fetch-5x5-N2-v0", method="ppo", steps=100_000, layouts=512, quiet=True
    ).summary
    assert summary["success"][0] > 0.9 and summary["guide"] is None


def test_a_users_network_trains_and_is_needed_to_open_the_run(tmp_path):
    class Linear(nn.Module):
        actions: int = 7

        @nn.compact
        def __call__(self, inputs):
            return nn.Dense(self.actions)(inputs.flat()), nn.Dense(1)(inputs.potential)[..., 0]

    result = tiny(network=Linear(), out=tmp_path)
    assert hybrid_jax.evaluate(tmp_path, network=Linear())["return"] == result.summary["return"]
    with pytest.raises(InputError, match="trained with network="):
        hybrid_jax.evaluate(tmp_path)
    with pytest.raises(InputError, match="this network .* has other code or settings"):
        hybrid_jax.evaluate(tmp_path, network=Linear(3))


def test_the_callback_and_tensorboard_get_the_metrics(tmp_path):
    seen = []
    result = tiny(out=tmp_path, callback=seen.extend, tensorboard=True)
    assert seen == result.metrics == read_rows(tmp_path / "metrics.csv")
    assert b"policy_loss/seed_0" in next((tmp_path / "tensorboard").iterdir()).read_bytes()


def test_a_run_that_cannot_fit_is_refused_before_it_starts(tmp_path):
    with pytest.raises(InputError, match="GB is free"):
        tiny(envs=2**19, rollout=128, minibatches=1, hidden=[16384], out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_weights_that_are_not_finite_never_replace_a_checkpoint(tmp_path):
    class Unstable(nn.Module):
        """Its value is NaN once training has moved one weight far enough."""

        @nn.compact
        def __call__(self, inputs):
            drift = self.param("drift", nn.initializers.zeros, ())
            value = drift + 0 * jnp.log(0.03 - jnp.abs(drift))
            return nn.Dense(7)(inputs.flat()), jnp.full(inputs.potential.shape[:-1], value)

    with pytest.raises(
        TrainingError, match="stopped being finite.*rewards.*network.*learning_rate"
    ):
        tiny(
            network=Unstable(),
            out=tmp_path,
            checkpoint_seconds=0,
            epochs=1,
            minibatches=1,
            learning_rate=0.01,
            steps=50_000 // 2,
        )
    assert np.isfinite(hybrid_jax.evaluate(tmp_path, network=Unstable())["shaped_return"]).all()
    _, arrays = hybrid_jax.storage.folder.RunFolder(tmp_path).checkpoints.latest()
    assert np.isfinite(weights(arrays)).all()


def test_llm_calls_are_those_that_the_server_got_for_this_run(server, tmp_path):
    asker = Asker(hybrid_jax.connect("ollama:mock", url=server.url), tmp_path, quiet=True)

    def ask(text):
        return asker.ask(Request((("user", text),), max_tokens=8))

    def scorer(subgoal, caption):
        return float(ask(subgoal).text == "yes")

    before = len(server.received)
    assert tiny(scorer=scorer).summary["llm_calls"] == len(server.received) - before > 0
    before = len(server.received)
    cached = tiny(scorer=scorer, oracle="llm", callback=lambda rows: ask("not for the run"))
    assert cached.summary["llm_calls"] == 0 and len(server.received) == before + 1


def test_a_health_warning_comes_once_while_the_run_can_be_stopped():
    """With no learning and two steps for each subgoal, nearly every subgoal fails."""
    counts = {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = tiny(
            steps=200_000,
            learning_rate=0,
            budget=2,
            callback=lambda rows: counts.update({rows[0]["step"]: len(caught)}),
        )
    (message,) = [str(warning.message) for warning in caught]
    assert "failure replans" in message and result.summary["warnings"] == [message]
    assert min(step for step, count in counts.items() if count) < 120_000


def test_a_slow_start_is_no_alarm_but_a_stall_is_even_without_success():
    def watched(first_advance):
        health = Health(signs_for(longest_plan=3), steps=100_000)
        for step in range(2000, 60_000, 2000):
            sums = {"episodes": [50], "return": [5], "failures": [0]}
            sums["advances"] = [50 * (step >= first_advance)]
            rows = rows_of([{"seed": 0}], step, 1, sums, {"return": [0.5]}, [0])
            health.watch(rows)
        with progress_bar(100_000, shown=True) as show:
            show(rows)
        assert [name for name in rows[0] if "eval" in name or "success" in name] == ["eval_return"]
        return health.messages

    assert watched(first_advance=20_000) == []
    with pytest.warns(UserWarning, match="at step 26000 the pointer stalled"):
        assert len(watched(first_advance=50_000)) == 1


def test_plain_ppo_solves_two_rooms_with_its_own_defaults():
    summary = hybrid_jax.train(
        env="MiniGrid-MultiRoom-N2-S4-v0", method="ppo", seeds=2, quiet=True
    ).summary
    assert min(summary["success"]) > 0.97


def test_a_solved_task_keeps_a_policy_that_still_explores_and_its_guide_unless_c_is_large():
    result = hybrid_jax.train(
        env="MiniGrid-Empty-8x8-v0", steps=300_000, seed=100, sweep="scale=1,20", quiet=True
    )
    assert result.summary["success"] == [1, 1]
    assert [row["trust"] == 1 for row in result.metrics[-2:]] == [True, False]
    assert min(row["policy_entropy"] for row in result.metrics[::2]) > 0.01
