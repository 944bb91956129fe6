"""The command line's grammar. It imports no JAX, so `--help` and mistakes are answered at once."""

import argparse
import io
import sys
import typing
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

from hybrid_jax import commands
from hybrid_jax.config import SETTINGS
from hybrid_jax.errors import InputError, LLMError, TrainingError, unknown

CERTIFY_SETTINGS = (
    *("env", "guide", "plans", "scores", "calibrate", "distance", "oracle", "period", "budget"),
    *("shaping", "scale", "gamma", "seed", "layouts"),
)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(argument_default=argparse.SUPPRESS, allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise InputError(message)


def _positive(kind: type) -> Any:
    def positive_number(text: str) -> float:
        if not kind(text) > 0:
            raise ValueError(text)
        return kind(text)

    return positive_number


def _add_settings(parser: argparse.ArgumentParser, names: Iterable[str], defaults: bool) -> None:
    parser.add_argument("config", nargs="?", help="a YAML file of settings, which options override")
    for field in (SETTINGS[name] for name in names):
        choices = (
            typing.get_args(field.type) if typing.get_origin(field.type) is typing.Literal else ()
        )
        default = f" (default: {field.default})" if defaults and field.default is not None else ""
        is_flag = field.type in (bool, bool | None)
        parser.add_argument(
            f"--{field.name.replace('_', '-')}",
            help=field.metadata["about"] + default,
            metavar="true|false" if is_flag else "|".join(choices) or None,
            nargs="?" if is_flag else None,
            const="true" if is_flag else None,
        )


def _add_llm_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--llm", required=True, help="ollama:MODEL or openai:MODEL")
    add("--url", help="the server (default: OLLAMA_HOST or OPENAI_BASE_URL)")
    add("--timeout", type=_positive(float), help="seconds to wait for one reply (default: 300)")
    add("--context", type=_positive(int), help="the model's context, in tokens (default: 4096)")
    add("--workers", type=_positive(int), help="requests in flight at once")
    add("--prompts", help="a YAML file that replaces any of: plan, replan, score, done")
    add("--cache", help="the answer cache's folder")


def parsers() -> tuple[argparse.ArgumentParser, dict[str, Any]]:
    root = _Parser(
        prog="hybrid-jax", description="LLM-guided PPO with policy-invariant reward shaping."
    )
    choices = root.add_subparsers(dest="command", required=True)
    names = ("train", "precompute", "verify", "certify", "audit", "evaluate", "report")
    by_name = {
        name: choices.add_parser(name, help=getattr(commands, name).__doc__) for name in names
    }
    train, precompute, verify, certify, audit, evaluate, report = by_name.values()

    train.add_argument("--out", help="the run folder (default: a new one under runs/)")
    train.add_argument("--resume", action="store_true", help="go on with the run in --out")
    _add_settings(train, SETTINGS, defaults=True)
    _add_settings(certify, CERTIFY_SETTINGS, defaults=False)

    add = precompute.add_argument
    add("--env", required=True, help="the task's id; the guide serves its whole family")
    add("--out", required=True, help="the guide's folder")
    add(
        "--plans", metavar="llm|fallback|scripted", help="fallback scripts only the plans that fail"
    )
    add("--free-text", action="store_true", help="let the model word its own steps")
    add(
        "--keep-ungrounded",
        action="store_true",
        help="keep steps that mean nothing here; skips the check",
    )
    add("--max-tokens", type=_positive(int), help="for a score or a done flag (default: 8)")
    _add_llm_options(precompute)
    _add_llm_options(audit)
    audit.add_argument("--tasks", help="a JSON file in the paper's format (default: our tasks)")

    evaluate.add_argument("run", help="a run folder")
    evaluate.add_argument(
        "--episodes", type=_positive(int), help="per seed (default: as in the run)"
    )
    evaluate.add_argument("--gif", help="also film the first seed into this file")

    report.add_argument("runs", nargs="+", help="run folders; differences are from the first")
    report.add_argument(
        "--window", metavar="final|last-quarter", help="what is scored (default: final)"
    )
    report.add_argument(
        "--threshold",
        type=_positive(float),
        help="the success that counts as solved (default: 0.9)",
    )
    report.add_argument("--plot", help="also draw learning curves into this image file")

    for parser in (verify, certify, audit, evaluate):
        parser.add_argument("--json", dest="as_json", action="store_true", help="print JSON")
    return root, by_name


def main(argv: Sequence[str] | None = None) -> int:
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may have no γ or Φ
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        root, by_name = parsers()
        parsed, extra = root.parse_known_args(argv)
        options = vars(parsed)
        command = options.pop("command")
        if extra:
            raise unknown("option", extra[0], by_name[command]._option_string_actions)
        return getattr(commands, command)(**options) or 0
    except (InputError, LLMError, TrainingError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
