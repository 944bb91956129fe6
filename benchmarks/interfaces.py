"""Every other interface, on a small and a large input, from the command line and from Python."""

import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

from measuring import ROOT, cli, contender, once, table

RELEASE = "a5588ab"  # 0.1.0
SMALL, LARGE = "MiniGrid-DoorKey-5x5-v0", "MiniGrid-ObstructedMaze-Full-v1"
OTHER_TASKS = {  # the mazes are not built in, so they are replayed as a user's subclass is
    "MiniGrid-MazeS9-v0": 100_000,
    "MiniGrid-MazeLavaS15-v0": 100_000,
    "CartPole-v1": 100_000,
    "Pendulum-v1": 100_000,
    "SpaceInvaders-MinAtar": 100_000,
    "Craftax-Classic-Symbolic-v1": 50_000,
    "BabyAI-GoToLocal-v0": 100_000,
    "BabyAI-BossLevel-v0": 100_000,
}


def nearly_finished(run, copy):
    """A copy of `run` as it was one checkpoint before its end."""
    shutil.copytree(run, copy)
    Path(copy, "summary.json").unlink()
    shutil.rmtree(max(Path(copy, "checkpoints").iterdir(), key=lambda path: int(path.name)))
    return copy


def measure(folder, env, seeds, reported_seeds, certified):
    """For each interface, its cell for the command line and its cell for Python."""
    cache, run, many = (f"{folder}/{name}" for name in ("cache", "run", "many"))
    short = "--steps", 50_000, "--checkpoint-seconds", 0
    cli("train", "--env", env, "--seeds", seeds, *short, "--out", run, cache=cache)
    cli("train", "--env", SMALL, "--seeds", reported_seeds, *short, "--out", many, cache=cache)
    first, second = (nearly_finished(run, f"{folder}/{name}") for name in "12")
    commands = {
        "evaluate": ("evaluate", run),
        "resume, for the last stretch": ("train", "--resume", "--out", first),
        "resume, when finished": ("train", "--resume", "--out", run),
        "certify": ("certify", "--env", certified),
        "report": ("report", many, "--plot", f"{many}.png"),
    }
    given = {"env": env, "run": run, "many": many, "stopped": second, "certified": certified}
    return both_ways(commands, contender("library", cache=cache, **given), cache)


def both_ways(commands, start_python, cache):
    """Times the commands, and then the Python contender, with one cache."""
    cells = {
        name: "{seconds:.1f} s, {memory:.1f} GB".format(**cli(*command, cache=cache))
        for name, command in commands.items()
    }
    times = once(start_python)["times"]
    return {
        name: [cells.get(name, ""), f"{spent:.2f} s" if spent > 0.01 else f"{1e3 * spent:.2f} ms"]
        for name, spent in times.items()
    }


def small_and_large(title, small, large):
    header = [f"{size}, {way}" for size in ("Small", "Large") for way in ("command", "Python")]
    table(title, ["", *header], [[name, *small[name], *large[name]] for name in small])


def interfaces(options):
    with tempfile.TemporaryDirectory() as folder:
        small = measure(f"{folder}/small", SMALL, 1, 1, SMALL)
        large = measure(f"{folder}/large", LARGE, 8, 128, "MiniGrid-DoorKey-8x8-v0")
    small_and_large("Other interfaces", small, large)


def measure_standalone(folder, env, other):
    cache, run, steps = f"{folder}/cache", f"{folder}/run", 50_000
    commands = {
        "train": ("train", "--env", env, "--standalone", "--steps", steps, "--out", run),
        "train on": ("train", "--start-from", run, "--steps", steps, "--out", f"{run}-next"),
        "evaluate another task": ("evaluate", run, "--env", other),
    }
    python = contender("policy", cache=cache, env=env, other=other, run=run, steps=steps)
    return both_ways(commands, python, cache)


def standalone(options):
    several = "MiniGrid-ObstructedMaze-2Q-v1,MiniGrid-KeyCorridorS4R3-v0,MiniGrid-Fetch-8x8-N3-v0"
    with tempfile.TemporaryDirectory() as folder:
        small = measure_standalone(f"{folder}/small", SMALL, "MiniGrid-LavaGapS5-v0")
        large = measure_standalone(f"{folder}/large", several, LARGE)
    small_and_large("Policies that stand alone", small, large)


def other_tasks(options):
    """Each kind of task at two sizes: a cold command, and a second call from Python."""
    rows = []
    for env, steps in OTHER_TASKS.items():
        with tempfile.TemporaryDirectory() as folder:
            cache = f"{folder}/cache"
            cold = cli(
                "train", "--env", env, "--steps", steps, "--out", f"{folder}/run", cache=cache
            )
            python = contender("own_task", cache=cache, env=env, steps=steps)
            _, warm = once(python), once(python)
        cells = "{seconds:.1f} s, {memory:.1f} GB".format(**cold), f"{warm['train']:.1f} s"
        rows.append([env, f"{steps:,}", *cells, f"{warm['rate']:,.0f}", f"{warm['check']:.1f} s"])
    header = ["Task", "Steps", "Command, cold", "Python, warm", "Steps a second", "`check_task`"]
    table("Other kinds of task", header, rows)


def waiting(options):
    """Commands that have run once before, in turns with those of the last release."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", "--prefix=old/", RELEASE], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        seconds = {}
        for turn in range(6):
            for version, source in (("now", ROOT), ("before", f"{folder}/old")):
                run = f"{folder}/{version}-{turn}"
                for command in ("train", "--out", run), ("report", run), ("verify",):
                    spent = cli(*command, cache=f"{folder}/{version}", source=source)["seconds"]
                    seconds.setdefault(command[0], {}).setdefault(version, []).append(spent)
    rows = []
    for command, by_version in seconds.items():
        now, before = (statistics.median(turns[1:]) for turns in by_version.values())
        rows.append([command, f"{now:.2f} s", f"{before:.2f} s", f"{now / before:.2f}"])
    table("Waiting for a command", ["", "Now", "0.1.0", "Share"], rows)
