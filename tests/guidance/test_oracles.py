import pytest

import hybrid_jax


@pytest.mark.parametrize("oracle", ["events", "llm", "mlp"])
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
