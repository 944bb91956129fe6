"""The paper's Table 2: a planner on its own, writing free text."""

import dataclasses
import re
import statistics
from collections.abc import Sequence
from pathlib import Path

import pydantic

from hybrid_envs.planning import ImpossibleError, Situation, check, solve
from hybrid_jax.authoring.controls import options_of
from hybrid_jax.authoring.grounding import ground
from hybrid_jax.authoring.planner import PLAN_TOKENS
from hybrid_jax.authoring.prompts import fill, load_prompts
from hybrid_jax.authoring.recording import read_json
from hybrid_jax.language.asking import Asker
from hybrid_jax.language.clients import connect
from hybrid_jax.language.llm import LLM, Request
from hybrid_jax.language.replies import read_plan
from hybrid_jax.tasks import built_in_agendas

STOPWORDS = {
    "the",
    "and",
    "for",
    "from",
    "with",
    "into",
    "onto",
    "then",
    "that",
    "this",
    "you",
    "your",
}


@dataclasses.dataclass(frozen=True)
class AuditTask:
    task: str
    state: str
    ground_truth: pydantic.conlist(str, min_length=1)  # type: ignore[valid-type]


class _TaskFile(pydantic.BaseModel):
    tasks: list[AuditTask] = pydantic.Field(min_length=1)


def matches(truth: str, step: str) -> bool:
    """Whether `step` holds at least half of the content words of `truth`."""
    wanted, said = (set(re.findall(r"\w{3,}", text.lower())) - STOPWORDS for text in (truth, step))
    return bool(wanted) and 2 * len(wanted & said) >= len(wanted)


def coverage(truths: Sequence[str], plan: Sequence[str]) -> float:
    """The largest share of `truths` that distinct steps match in order."""
    best = [0] * (len(plan) + 1)
    for truth in truths:
        above, best = best, [0]
        for i, step in enumerate(plan):
            best.append(max(best[i], above[i + 1], above[i] + matches(truth, step)))
    return best[-1] / len(truths)


def extraneous(truths: Sequence[str], plan: Sequence[str]) -> int:
    return sum(not any(matches(truth, step) for truth in truths) for step in plan)


def can_be_carried_out(situation: Situation, plan: Sequence[str]) -> bool:
    """Whether the steps that can be grounded pass the check."""
    try:
        check(situation, [name for step in plan if (name := ground(step, options_of(situation)))])
    except ImpossibleError:
        return False
    return True


def read_tasks(path: str | Path) -> list[AuditTask]:
    return read_json(Path(path), _TaskFile).tasks


def audit(
    llm: str | LLM,
    tasks: str | Path | None = None,
    *,
    prompts: str | Path | None = None,
    workers: int = 1,
    cache: str | Path | None = None,
    quiet: bool = False,
) -> dict[str, float | None]:
    """Grades a model's plans for the tasks of a file, or for every situation of every family.

    Times are those of the first asking, and include queueing if `workers` is above 1.
    """
    agendas = [] if tasks else built_in_agendas()
    situations = list(dict.fromkeys(s for agenda in agendas for s in agenda.situations))
    items = (
        read_tasks(tasks) if tasks else [AuditTask(s.task, s.caption, solve(s)) for s in situations]
    )
    template = load_prompts(prompts, free_text=True).plan
    texts = [
        fill(
            template, task=item.task, state=item.state, options=", ".join(sorted(item.ground_truth))
        )
        for item in items
    ]
    requests = [Request((("user", text),), PLAN_TOKENS) for text in texts]
    asker = Asker(
        connect(llm) if isinstance(llm, str) else llm,
        Path(cache) if cache else None,
        workers,
        quiet,
    )
    asker.announce(requests)
    replies = asker.each("plans", asker.ask, requests)
    plans = [read_plan(reply) or [] for reply in replies]
    graded = [(item.ground_truth, plan) for item, plan in zip(items, plans, strict=True)]
    lengths = [len(plan) for plan in plans if plan]
    workable = list(map(can_be_carried_out, situations, plans))
    return {
        "tasks": len(items),
        "parse_rate": len(lengths) / len(items),
        "mean_plan_length": statistics.mean(lengths) if lengths else None,
        "median_plan_length": statistics.median(lengths) if lengths else None,
        "mean_coverage": statistics.mean(coverage(*pair) for pair in graded),
        "mean_extraneous": statistics.mean(extraneous(*pair) for pair in graded),
        "can_be_carried_out": statistics.mean(workable) if workable else None,
        "median_tokens": statistics.median(reply.tokens for reply in replies),
        "median_seconds": statistics.median(reply.seconds for reply in replies),
        "total_seconds": sum(reply.seconds for reply in replies),
    }
