import jax
import pytest

import hybrid_jax
from support import guided_task, shaping_settings


@pytest.mark.parametrize("oracle", ["events", "mlp"])
def test_doorkey_8x8_is_solved_under_each_oracle_with_both_triggers_on(oracle):
    summary = hybrid_jax.train(
        env="MiniGrid-DoorKey-8x8-v0", oracle=oracle, period=50, budget=25, quiet=True
    ).summary
    assert summary["success"][0] >= 0.95
    assert summary["advances_per_episode"] > 1.8
    if oracle == "mlp":
        quality = summary["oracle"]
        assert (
            min(quality["precision"], quality["recall"]) > 0.9
            and quality["held_out_positives"] > 100
        )


@pytest.mark.parametrize(("oracle", "pointer"), [("events", 0), ("llm", 1)])
def test_the_llm_oracle_believes_a_wrong_answer_and_events_do_not(oracle, pointer):
    guided = guided_task("MiniGrid-DoorKey-5x5-v0", oracle=oracle)
    guided = guided.replace(guide=guided.guide.replace(done=~guided.guide.done))
    first = guided.begin(guided.task.start(0))
    turned, _ = guided.step(first, 0, jax.random.PRNGKey(0), shaping_settings())
    assert turned.progress.pointer == pointer
