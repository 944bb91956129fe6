"""The command line's grammar. It imports no JAX, so `--help` and mistakes are answered at once."""

import argparse
import atexit
import gc
import io
import math
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

from hybrid_jax import commands, process
from hybrid_jax.config import SETTINGS, choices_of
from hybrid_jax.errors import InputError, LLMError, TrainingError, one_line, unknown

CERTIFY_SETTINGS = (
    *("env", "goal", "guide", "plans", "scores", "calibrate", "distance", "oracle", "period"),
    *("budget", "shaping", "scale", "gamma", "seed", "layouts", "standalone"),
)


class _Parser(argparse.ArgumentParser):
    """Reports only the options that were given, and raises our own error for a mistake."""

    def __init__(self, **options: Any) -> None:
        super().__init__(argument_default=argparse.SUPPRESS, allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise InputError(message)


def _number(kind: type, low: float = -math.inf, high: float = math.inf) -> Callable[[str], float]:
    """An option's type: a finite number from `low` to `high`, which may be written like 1e3."""

    def read(text: str) -> float:
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if math.isfinite(number) and low <= number <= high and kind(number) == number:
            return kind(number)
        what = "a whole number" if kind is int else "a finite number"
        span = f" from {low:,} to {high:,}" if math.isfinite(high) else ""
        raise argparse.ArgumentTypeError(f"must be {what}{span}, not {text!r}")

    return read


def _path(text: str) -> str:
    """An option's type: a path. An empty one usually comes from a shell variable that is unset."""
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    path = os.path.expanduser(text)
    return os.path.abspath(path) if path.startswith("~") else path  # ~name, but no such user


def _add_settings(parser: argparse.ArgumentParser, names: Iterable[str], defaults: bool) -> None:
    what = "a YAML file of settings" if defaults else "a run folder or a YAML file of settings"
    parser.add_argument("config", nargs="?", type=_path, help=f"{what}, which options override")
    for name in names:
        field, choices = SETTINGS[name], choices_of(name)
        default = f" (default: {field.default})" if defaults and field.default is not None else ""
        is_flag = "true" in choices
        parser.add_argument(
            f"--{name.replace('_', '-')}",
            help=f"{field.description}{default}",
            metavar="|".join(choices) or None,
            action="append" if name == "sweep" else "store",
            nargs="?" if is_flag else None,
            const="true" if is_flag else None,
        )


def _add_server_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--url", help="the server (default: OLLAMA_HOST or OPENAI_BASE_URL)")
    add(
        "--timeout",
        type=_number(float, 0.001, 10**6),
        help="seconds to wait for one reply (default: 300)",
    )
    add(
        "--context",
        type=_number(int, 1, 10**8),
        help="the model's context in tokens, which bounds its thinking too (default: 4096)",
    )


def _add_llm_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--llm", required=True, help="ollama:MODEL or openai:MODEL")
    _add_server_options(parser)
    add("--workers", type=_number(int, 1, 1024), help="requests in flight at once")
    add("--prompts", type=_path, help="a YAML file that replaces any of: plan, replan, score, done")
    add("--cache", type=_path, help="the answer cache's folder")


def parsers() -> tuple[argparse.ArgumentParser, dict[str, Any]]:
    """The parser of the whole command line, and each command's own parser by name."""
    root = _Parser(
        prog="hybrid-jax", description="LLM-guided PPO with policy-invariant reward shaping."
    )
    choices = root.add_subparsers(dest="command", required=True)
    names = ("train", "precompute", "verify", "certify", "audit", "evaluate", "report")
    by_name = {
        name: choices.add_parser(name, help=getattr(commands, name).__doc__) for name in names
    }
    train, precompute, verify, certify, audit, evaluate, report = by_name.values()

    train.add_argument("--out", type=_path, help="the run folder (default: a new one under runs/)")
    train.add_argument("--resume", action="store_true", help="go on with the run in --out")
    train.epilog = (
        "The defaults shown are those of a guided run on a grid. Plain PPO and other tasks have "
        "their own for the learner's settings."
    )
    _add_settings(train, SETTINGS, defaults=True)
    _add_server_options(train)
    _add_settings(certify, CERTIFY_SETTINGS, defaults=False)

    add = precompute.add_argument
    add("--env", required=True, help="the task's id; the guide serves its whole family")
    add("--out", type=_path, required=True, help="the guide's folder")
    add("--goal", help="for Craftax: ask only about this milestone and what leads to it")
    add("--manual", type=_path, help="for Craftax: a text file of its rules, in place of ours")
    add(
        "--plans",
        metavar="llm|fallback|scripted",
        help="where a whole plan fails, llm asks a step at a time and fallback scripts it",
    )
    add("--free-text", action="store_true", help="let the model word its own steps")
    add(
        "--keep-ungrounded",
        action="store_true",
        help="keep steps that mean nothing here; skips the check",
    )
    add(
        "--max-tokens",
        type=_number(int, 1, 10**7),
        help="for a score or a done flag (default: 8), and for a plan if above 200",
    )
    add("--embedding-size", type=_number(int, 0, 384), help="as in training (default: 16)")
    _add_llm_options(precompute)
    _add_llm_options(audit)
    audit.add_argument(
        "--tasks", type=_path, help="a JSON file in the paper's format (default: our tasks)"
    )

    evaluate.add_argument("run", type=_path, help="a run folder")
    evaluate.add_argument(
        "--episodes", type=_number(int, 1, 10**5), help="per seed (default: as in the run)"
    )
    evaluate.add_argument(
        "--env", help="another task to play, or MODULE:ID if a module of yours registers the run's"
    )
    evaluate.add_argument("--gif", type=_path, help="also film the first seed into this file")

    report.add_argument(
        "runs", type=_path, nargs="+", help="run folders; differences are from the first"
    )
    report.add_argument("--labels", nargs="+", metavar="NAME", help="a name for each run's method")
    report.add_argument(
        "--window", metavar="final|last-quarter", help="what is scored (default: final)"
    )
    report.add_argument(
        "--threshold",
        type=_number(float),
        help="the success that counts as solved (default: 0.9); if no task has one, the return",
    )
    report.add_argument("--plot", type=_path, help="also draw learning curves into this image file")
    report.add_argument(
        "--width", type=_number(float), help="the plot's width in inches, such as 3.25 for a column"
    )
    report.add_argument("--format", metavar="markdown|latex|csv", help="(default: markdown)")
    report.add_argument(
        "--unit", metavar="steps|episodes", help="what times and curves count (default: steps)"
    )

    for parser in (verify, certify, audit, evaluate):
        parser.add_argument("--json", dest="as_json", action="store_true", help="print JSON")
    return root, by_name


def _run(argv: Sequence[str] | None) -> int:
    root, by_name = parsers()
    parsed, extra = root.parse_known_args(argv)
    options = vars(parsed)
    command = options.pop("command")
    if extra:
        raise unknown("option", extra[0], by_name[command]._option_string_actions)
    if "sweep" in options:  # which may be given several times
        options["sweep"] = " ".join(options["sweep"])
    if ":" in options.get("env", ""):  # MODULE:ID, whose module may be in the working directory
        sys.path.append(os.getcwd())
    elif argv is None:
        process.is_a_bare_command = True
    return getattr(commands, command)(**options) or 0


def _flush_output() -> None:
    """Raises a failure to write now. Python would otherwise meet it at exit, with a traceback."""
    try:
        print(end="", flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command. Returns 0, 1 for a failed certificate, or 2 after an error's one line."""
    warnings.formatwarning = lambda message, *_, **__: f"warning: {one_line(message)}\n"
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may have no γ or Φ
        sys.stdout.reconfigure(errors="backslashreplace")
    if argv is None:  # a command's objects are mostly those of its imports, which all live on
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    try:
        try:
            return _run(argv)
        finally:
            _flush_output()
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        return 141
    except (InputError, LLMError, TrainingError, OSError, MemoryError) as error:
        print(f"error: {one_line(error) or 'out of memory'}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
