"""The seconds that each Python interface takes, imports aside. Takes folders and ids as JSON."""

import json
import statistics
import sys
import time
from types import SimpleNamespace

from hybrid_envs.minigrid.farama import make_farama
from hybrid_jax import certify, evaluate, load_agent, precompute, report, train
from hybrid_jax.language.llm import Reply


class AlwaysYes:
    """A scripted stand-in, only there to fill an answer cache."""

    identity = {"model": "always-yes"}

    def ask(self, request):
        return Reply("yes")


def seconds(function, *arguments, **options):
    began = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - began


def agent_step(run, env_id):
    agent, env, spent = load_agent(run), make_farama(env_id), []
    for step in range(300):
        if step % 5 == 0:  # too few steps to win in
            env.reset(seed=step)
            agent.reset(env)
        spent.append(seconds(agent.act, env))
        env.step(agent.act(env))
    return statistics.median(spent)


def warm_precompute(env_id, guide):
    record = {"plans": "fallback", "quiet": True}
    precompute(env_id, AlwaysYes(), guide, **record)
    return seconds(precompute, env_id, AlwaysYes(), guide, **record)


given = SimpleNamespace(**json.loads(sys.argv[1]))
times = {
    "evaluate": seconds(evaluate, given.run),
    "resume, for the last stretch": seconds(train, out=given.stopped, resume=True, quiet=True),
    "resume, when finished": seconds(train, out=given.run, resume=True, quiet=True),
    "certify": seconds(certify, env=given.certified),
    "report": seconds(report, [given.many], plot=f"{given.many}.png"),
    "precompute, on a warm cache": warm_precompute(given.env, f"{given.run}-guide"),
    "an agent's step": agent_step(given.run, given.env),
}
print(json.dumps({"times": times}))
