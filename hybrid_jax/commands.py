"""What each command does with its options, and what it prints."""

import dataclasses
import json
import os
import re
import shlex
import sys
import time
from pathlib import Path
from typing import Any

import hybrid_jax
from hybrid_jax.config import Config
from hybrid_jax.errors import InputError, one_line


def _say(*lines: str) -> None:
    """Prints lines that may hold outside text, such as a path or a model's name."""
    for line in lines:
        print(one_line(line))


def _print_lanes(results: dict[str, Any]) -> None:
    """Prints a line for each seed at each point of the sweep. A task may have no success."""

    def line(means: dict[str, Any], i: int) -> str:
        success = f"success {means['success'][i]:.1%}, " if means["success"] else ""
        return (
            f"{success}return {means['return'][i]:.4g}, {means['length'][i]:.1f} steps an episode"
        )

    for i, lane in enumerate(results["lanes"]):
        label = ", ".join(f"{name} {value}" for name, value in lane.items())
        _say(f"  {label}: {line(results, i)}")
        _say(*(f"    {task}: {line(own, i)}" for task, own in results.get("by_task", {}).items()))
    if milestones := results.get("milestones"):
        scores = ", ".join(f"{score:.1f}" for score in results["crafter_score"])
        _say(f"Crafter score: {scores}", "Episodes that reach each milestone, over all seeds:")
        for name, rates in milestones.items():
            _say(f"  {name:<20}{sum(rates) / len(rates):>7.1%}")


def _connect(options: dict[str, Any]) -> Any:
    """The model that the options name. Takes the server's own options out of `options`."""
    own = {name: options.pop(name) for name in ("url", "timeout", "context") if name in options}
    return hybrid_jax.connect(options.pop("llm"), **own)


def train(
    config: str | None = None, out: str | None = None, resume: bool = False, **settings: str
) -> None:
    """train agents and evaluate them"""
    objects = {}
    if server := {"url", "timeout", "context"} & settings.keys():
        if "llm" not in settings:
            raise InputError(f"--{min(server)} needs --llm")
        objects["llm"] = _connect(settings)
    checked = (
        (Config.load(config) if config else Config()).replace(**settings) if not resume else None
    )
    if checked and not out:
        task, now = (
            checked.env.removeprefix("MiniGrid-").removeprefix("BabyAI-"),
            time.strftime("%Y%m%d-%H%M%S"),
        )
        task = re.sub(r"[^\w.-]", "-", task)[:100]  # an id may hold a slash or a colon
        out = str(Path("runs", f"{task}-{now}-{os.getpid()}"))
    try:
        summary = hybrid_jax.train(config, out=out, resume=resume, **settings, **objects).summary
    except KeyboardInterrupt:
        if out and Path(out, "run.json").exists():
            command = f"hybrid-jax train --resume --out {shlex.quote(out)}"
            print(one_line(f"Stopped. To go on: {command}"), file=sys.stderr)
        raise
    speed = "{env}: {steps:,} steps at {steps_per_second:,.0f} a second".format(**summary)
    episodes = summary.get("training_episodes")
    _say(speed + (f", in {sum(episodes) // len(episodes):,} episodes a seed" if episodes else ""))
    _print_lanes(summary)
    if guide := summary["guide"]:
        model = f" ({guide['llm']})" if "llm" in guide["plans"] + guide["scores"] else ""
        _say(f"Guide: plans {guide['plans']}, scores {guide['scores']}{model}")
        if (advances := summary["advances_per_episode"]) is None:
            print("It was used in training only.")
        else:
            print(f"Subgoal advances per episode: {advances:.2f}")
    if plans := summary.get("final_plans"):
        _say(f"The first seed's plan, after {summary['repairs'][0]} repairs:")
        _say(*(f"  {step}" for step in plans[0]))
    if oracle := summary["oracle"]:
        print(
            "Done oracle, held out: precision {precision:.3f}, recall {recall:.3f}".format(**oracle)
        )
    _say(f"Saved in {out}")


def precompute(**options: Any) -> None:
    """ask a language model for a task's guide"""
    _say(*str(hybrid_jax.precompute(llm=_connect(options), **options)).split("\n"))


def verify(as_json: bool = False) -> None:
    """compute the paper's Table 1"""
    rows = hybrid_jax.verify()
    if as_json:
        print(json.dumps(rows, indent=1))
        return
    print(f"{'potential':<18}{'paper':>9}  {'optimum':<9}{'invariant':>10}  optimum")
    for row in rows:
        paper, ours = (
            "kept" if row[f"{rule}_preserves_policy"] else "CHANGED"
            for rule in ("paper", "invariant")
        )
        potential = ", ".join(map(str, row["potential"]))
        print(
            f"{potential:<18}{row['paper_value']:>9.4f}  {paper:<9}"
            f"{row['invariant_value']:>10.4f}  {ours}"
        )
    print("Values are of always going forward from the first state, under each shaping rule.")


def certify(config: str | None = None, as_json: bool = False, **settings: str) -> int:
    """check exactly that shaping keeps a task's optimal policy"""
    Config().replace(**settings)  # reports a mistake before JAX is imported
    certificate = hybrid_jax.certify(config, **settings)
    print(json.dumps(dataclasses.asdict(certificate), indent=1) if as_json else certificate)
    return 0 if certificate.invariant else 1


def audit(as_json: bool = False, **options: Any) -> None:
    """grade a model's free-text plans, as in the paper's Table 2"""
    results = hybrid_jax.audit(_connect(options), **options)
    lines = [
        f"{name.replace('_', ' '):<22}{value:.3g}"
        for name, value in results.items()
        if value is not None
    ]
    print(json.dumps(results, indent=1) if as_json else "\n".join(lines))


def evaluate(as_json: bool = False, **options: Any) -> None:
    """evaluate a stored run, and film it"""
    results = hybrid_jax.evaluate(**options)
    if as_json:
        print(json.dumps(results, indent=1))
        return
    steps = f"{results['steps']:,} steps"
    steps += f" on {results['trained_on']}" if "trained_on" in results else ""
    _say(f"{results['env']} after {steps}, {results['episodes']} episodes a seed")
    _print_lanes(results)


def report(**options: Any) -> None:
    """compare runs: IQM, intervals and learning curves"""
    print(hybrid_jax.report(**options), end="")
