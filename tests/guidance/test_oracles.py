import gymnasium
import jax
import pytest

import hybrid_jax
from support import guided_task, shaping_settings


def test_doorkey_8x8_is_solved_under_a_learned_oracle_and_its_run_opens(tmp_path):
    name = "MiniGrid-DoorKey-8x8-v0"
    summary = hybrid_jax.train(env=name, oracle="mlp", out=tmp_path, quiet=True).summary
    assert summary["success"][0] >= 0.95
    assert summary["advances_per_episode"] > 1.8
    quality = summary["oracle"]
    assert min(quality["precision"], quality["recall"]) > 0.9
    assert quality["held_out_positives"] > 100
    agent, env = hybrid_jax.load_agent(tmp_path), gymnasium.make(name)
    env.reset(seed=0)
    agent.reset(env)
    assert any(env.step(agent.act(env))[1] for _ in range(100))


@pytest.mark.parametrize(("oracle", "pointer"), [("events", 0), ("llm", 1)])
def test_the_llm_oracle_believes_a_wrong_answer_and_events_do_not(oracle, pointer):
    guided = guided_task("MiniGrid-DoorKey-5x5-v0", oracle=oracle)
    guided = guided.replace(guide=guided.guide.replace(done=~guided.guide.done))
    first = guided.begin(guided.task.start(0))
    turned, _ = guided.step(first, 0, jax.random.PRNGKey(0), shaping_settings())
    assert turned.progress.pointer == pointer
