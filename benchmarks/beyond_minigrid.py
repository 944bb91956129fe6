"""Beside the peers on gymnax, Craftax and BabyAI, and with memory."""

import statistics

from measuring import BATCH, MATCHED, contender, race, table

GYMNAX = ("CartPole-v1", "Breakout-MinAtar", "Pendulum-v1")
CRAFTAX = "Craftax-Classic-Symbolic-v1"
STEPPED = (
    *("MiniGrid-DoorKey-5x5-v0", "MiniGrid-ObstructedMaze-Full-v1"),
    *("BabyAI-GoToLocal-v0", "BabyAI-BossLevel-v0"),
)
UNSCALED = {"observation": "own", "scale_observations": False, "scale_rewards": False}
SHARED = {name: MATCHED[name] for name in ("minibatches", "epochs", "learning_rate")}
PRODUCTS = {  # the quickest gives a core's arithmetic limit
    f"matmul {side}": contender("kernels", kernel="matmul", side=side, cores=1)
    for side in (128, 512, 2048)
}


def best_shapes(env, shapes, peers, updates, rounds=3):
    """Each contender's best (rate, envs, cores). `updates` are ours and a peer's, for one run."""
    starts = {}
    for envs, cores in shapes:
        shape = {"env": env, "envs": envs, "rollout": BATCH // envs, "cores": cores}
        own = MATCHED | UNSCALED | shape | {"steps": updates[0] * BATCH, "eval_episodes": 1}
        starts["ours", envs, cores] = contender("ours", **own)
        for name in peers:
            sizes = SHARED | shape | {"steps": updates[1] * BATCH}
            starts[name, envs, cores] = contender("jax_peers", peer=name, **sizes)
    results = race(starts, rounds, compile_together=True)
    return {
        name: max((results[name, envs, cores]["rate"], envs, cores or 0) for envs, cores in shapes)
        for name in ("ours", *peers)
    }


def _cell(best):
    return f"{best[0]:,.0f} ({best[1]}, {best[2] or 'all'})"


def gymnax(options):
    rows, leads, shapes = [], [], ((16, None), (64, 1), (256, None), (256, 1), (1024, None))
    for env in GYMNAX:
        best = best_shapes(env, shapes, ["rejax"], (250, 75) if "MinAtar" in env else (1000, 250))
        leads.append(best["ours"][0] / best["rejax"][0])
        rows.append([env, *map(_cell, best.values()), f"{leads[-1]:.2f}×"])
    rows.append(["Geometric mean", "", "", f"{statistics.geometric_mean(leads):.2f}×"])
    table("gymnax at equal work (best envs, cores)", ["Task", "ours", "rejax", "Ratio"], rows)


def craftax(options):
    best = best_shapes(CRAFTAX, ((64, None), (256, None)), ["rejax", "optimistic"], (10, 2), 2)
    bare = {n: contender("kernels", kernel="craftax", envs=n, steps=8192 // n) for n in (64, 256)}
    best["bare step"] = max((run["rate"], n, 0) for n, run in race(bare, rounds=2).items())
    rows = [[name, _cell(own), f"{best['ours'][0] / own[0]:.2f}×"] for name, own in best.items()]
    table(
        "Craftax-Classic at equal work (best envs, cores)", ["", "Steps a second", "Our lead"], rows
    )

    sizes = {"env": CRAFTAX, "steps": 40_000, "eval_episodes": 1}
    starts = {method: contender("ours", method=method, **sizes) for method in ("ppo", "hybrid")}
    plain, guided = (run["rate"] for run in race(starts, rounds=3).values())
    row = [f"{plain:,.0f}", f"{guided:,.0f}", f"{1 - guided / plain:.1%}"]
    table(
        "What facts, shaping and repair cost at the defaults",
        ["Plain PPO", "Guided", "Cost"],
        [row],
    )


def stepping(options):
    rows = []
    for env in STEPPED:
        starts = {
            ("ours", n): contender("kernels", kernel="ours", env=env, envs=n, steps=2**19 // n)
            for n in (64, 256)
        }
        for envs, asynchronous in ((256, False), (2048, False), (2048, True)):
            starts["envpool", envs, asynchronous] = contender(
                "envpool_steps",
                python=options.peer_python,
                env=env,
                envs=envs,
                asynchronous=asynchronous,
            )
        rates = {name: run["rate"] for name, run in race(starts, rounds=7).items()}
        own, peer = (max(x for key, x in rates.items() if key[0] == n) for n in ("ours", "envpool"))
        rows.append([env, f"{own:,.0f}", f"{peer:,.0f}", f"{own / peer:.1f}×"])
    table("Steps a second with random actions", ["Task", "ours", "EnvPool", "Ratio"], rows)


def recurrent(options):
    """A rollout of 32 steps, so that gradients reach that far back."""
    shape = {
        "envs": 64,
        "rollout": 32,
        "minibatches": MATCHED["minibatches"],
        "env": MATCHED["env"],
    }
    own = MATCHED | shape | {"memory": 64, "steps": 250 * BATCH}
    starts = {cores: contender("ours", cores=cores, **own) for cores in (1, 2)}
    starts |= PRODUCTS
    for threads in (1, 2):
        starts["sb3", threads] = contender(
            "sb3_recurrent", python=options.peer_python, threads=threads, **shape
        )
    rates = {name: run["rate"] for name, run in race(starts, rounds=3).items()}
    first = (147 + 7) * 64  # with the last action
    weights = 2 * (first + 64 * 128 + 128 * 64) + 64 * 8
    limit = max(map(rates.get, PRODUCTS)) / multiply_adds(weights, 2 * first)
    theirs = max(rates["sb3", 1], rates["sb3", 2])
    rows = [
        ["A core's arithmetic limit", f"{limit:,.0f}", ""],
        ["ours, on one core", f"{rates[1]:,.0f}", f"{rates[1] / limit:.0%} of the limit"],
        ["ours, on two", f"{rates[2]:,.0f}", f"{rates[2] / limit / 2:.0%} of the limit"],
        ["RecurrentPPO", f"{theirs:,.0f}", f"ours is {max(rates[1], rates[2]) / theirs:.0f}× that"],
    ]
    table("Training with memory, on DoorKey-8x8", ["", "Steps a second", ""], rows)


def multiply_adds(weights, in_first_layers):
    """For one step: a pass to act, one to learn, and one back that skips the input's gradient."""
    return 4 * weights - in_first_layers
