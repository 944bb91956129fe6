"""Every other interface, on a small and a large input, from the command line and from Python."""

import tempfile
import time
from pathlib import Path

from measuring import cli, table

SMALL, LARGE = "MiniGrid-DoorKey-5x5-v0", "MiniGrid-ObstructedMaze-Full-v1"


class AlwaysYes:
    """A scripted stand-in, only there to fill an answer cache."""

    identity = {"model": "always-yes"}

    def ask(self, request):
        from hybrid_jax.language.llm import Reply

        return Reply("yes")


def seconds(function, *arguments, **options):
    began = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - began


def agent_step(run, env_id):
    import hybrid_jax
    from hybrid_envs.farama import make_farama

    agent, env, spent = hybrid_jax.load_agent(run), make_farama(env_id), []
    for step in range(300):
        if step % 5 == 0:  # too few steps to win in
            env.reset(seed=step)
            agent.reset(env)
        spent.append(seconds(agent.act, env))
        env.step(agent.act(env))
    return sorted(spent)[len(spent) // 2]


def interfaces(options):
    import hybrid_jax

    rows = {}
    with tempfile.TemporaryDirectory() as folder:
        cache = Path(folder, "cache")
        for env, seeds, certified in ((SMALL, 1, SMALL), (LARGE, 8, "MiniGrid-DoorKey-8x8-v0")):
            run, guide = Path(folder, env), Path(folder, f"{env}-guide")
            cli(
                "train",
                "--env",
                env,
                "--seeds",
                seeds,
                "--steps",
                50_000,
                "--out",
                run,
                cache=cache,
            )
            record = {"plans": "fallback", "cache": cache, "quiet": True}
            hybrid_jax.precompute(env, AlwaysYes(), guide, **record)
            warm = seconds(hybrid_jax.precompute, env, AlwaysYes(), guide, **record)
            cells = {
                "precompute, warm cache (Python)": f"{warm:.2f} s",
                "an agent's step (Python)": f"{1e3 * agent_step(run, env):.2f} ms",
            }
            commands = {
                "certify": ("certify", "--env", certified),
                "evaluate": ("evaluate", run),
                "report": ("report", run, "--plot", run.with_name("curves.png")),
                "resume": ("train", "--resume", "--out", run),
            }
            for name, command in commands.items():
                _, spent, memory = cli(*command, cache=cache)
                cells[name] = f"{spent:.1f} s, {memory:.1f} GB"
            for name, cell in cells.items():
                rows.setdefault(name, [name]).append(cell)
    table("Other interfaces", ["", "Small", "Large"], rows.values())
