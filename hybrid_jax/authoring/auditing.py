"""The paper's Table 2: a planner on its own, writing free text."""

import dataclasses
import itertools
import re
import statistics
from collections.abc import Sequence
from pathlib import Path

import pydantic

from hybrid_envs.planning import Agenda, ImpossibleError, Situation, solve
from hybrid_envs.subgoals import Subgoal
from hybrid_jax.authoring.formats import read_json
from hybrid_jax.authoring.grounding import carry_out
from hybrid_jax.authoring.planner import PLAN_TOKENS
from hybrid_jax.authoring.prompts import fill, load_prompts
from hybrid_jax.language.asking import Asker
from hybrid_jax.language.clients import connect
from hybrid_jax.language.llm import LLM, Request
from hybrid_jax.language.replies import read_plan
from hybrid_jax.tasks import built_in_agendas

GRADED_STEPS = 12  # as in the paper. Coverage would reward a plan for being longer
_STOPWORD = re.compile("the|and|for|from|with|into|onto|then|that|this|you|your")
_NEGATION = re.compile(r"\b(?:not|never|cannot|dont|avoid|no need)\b|n['’]t\b")
_CLAUSE_BREAK = re.compile(r"[,;.(]|\b(?:and|but|then)\b")
NOT_AUDITED = ("GoToObject", "PutNear", "Memory", "BabyAI")  # so that audits stay comparable


@dataclasses.dataclass(frozen=True)
class AuditTask:
    """A task and a state in words, with the steps that a right plan has."""

    task: str
    state: str
    ground_truth: pydantic.conlist(str, min_length=1)  # type: ignore[valid-type]


class _TaskFile(pydantic.BaseModel):
    tasks: list[AuditTask] = pydantic.Field(min_length=1)


def _content_words(text: str) -> set[str]:
    return {word for word in re.findall(r"\w{3,}", text.lower()) if not _STOPWORD.fullmatch(word)}


def _before_negation(step: str) -> str:
    """The clauses of a step, up to the first that is negated."""
    clauses = _CLAUSE_BREAK.split(step.lower())
    return " ".join(itertools.takewhile(lambda clause: not _NEGATION.search(clause), clauses))


def matches(truth: str, step: str) -> bool:
    """Whether `step` holds at least half of the content words of `truth`, and not negated."""
    if not _NEGATION.search(truth.lower()):  # a truth such as "avoid the lava" asks for one
        step = _before_negation(step)
    wanted, said = _content_words(truth), _content_words(step)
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
    """How many steps match none of `truths`."""
    return sum(not any(matches(truth, step) for truth in truths) for step in plan)


def can_be_carried_out(
    situation: Situation, plan: Sequence[str], subgoals: Sequence[Subgoal]
) -> bool:
    """Whether doing what the plan says, needless steps included, finishes the task."""
    try:
        carry_out(situation, plan, subgoals)
    except ImpossibleError:
        return False
    return True


def audited_agendas() -> list[Agenda]:
    return [agenda for agenda in built_in_agendas() if agenda.name not in NOT_AUDITED]


def audit(
    llm: str | LLM,
    tasks: str | Path | None = None,
    *,
    prompts: str | Path | None = None,
    workers: int = 1,
    cache: str | Path | None = None,
    quiet: bool = False,
) -> dict[str, float | None]:
    """Grades a model's free-text plans.

    Args:
        llm: `ollama:MODEL`, `openai:MODEL`, or an object that follows the `LLM` protocol.
        tasks: a JSON file in the paper's format; by default, 28 situations of MiniGrid's.
        prompts: a YAML file that replaces the `plan` prompt.
        workers: requests in flight at once. Above 1, the times include queueing.
        cache: the answer cache's folder. Times are those of the first asking.
        quiet: show no progress.

    Returns:
        The figures by name. `can_be_carried_out` is None for a file, whose rules we do not know,
        and `median_tokens` if the server counts none.

    Example:
        audit("ollama:qwen2.5:14b")["mean_coverage"]
    """
    agendas = [] if tasks else audited_agendas()
    subgoals = {situation: a.subgoals for a in agendas for situation in a.situations}
    if tasks:
        items = read_json(Path(tasks).expanduser(), _TaskFile).tasks
    else:
        items = [AuditTask(s.task, s.caption, solve(s)) for s in subgoals]
    template = load_prompts(prompts, free_text=True, used=("plan",)).plan
    texts = [
        fill(
            template, task=item.task, state=item.state, options=", ".join(sorted(item.ground_truth))
        )
        for item in items
    ]
    requests = [Request((("user", text),), PLAN_TOKENS) for text in texts]
    asker = Asker(connect(llm) if isinstance(llm, str) else llm, cache, workers, quiet)
    asker.announce(requests)
    replies = asker.each("plans", asker.ask, requests)
    whole_plans = [read_plan(reply) or [] for reply in replies]
    plans = [plan[:GRADED_STEPS] for plan in whole_plans]
    graded = [(item.ground_truth, plan) for item, plan in zip(items, plans, strict=True)]
    lengths = [len(plan) for plan in plans if plan]
    tokens = [reply.tokens for reply in replies if reply.tokens]  # 0 if the server did not say
    workable = list(map(can_be_carried_out, subgoals, whole_plans, subgoals.values()))
    return {
        "tasks": len(items),
        "parse_rate": len(lengths) / len(items),
        "plans_cut_to_12_steps": sum(len(plan) > GRADED_STEPS for plan in whole_plans),
        "mean_plan_length": statistics.mean(lengths) if lengths else None,
        "median_plan_length": statistics.median(lengths) if lengths else None,
        "mean_coverage": statistics.mean(coverage(*pair) for pair in graded),
        "mean_extraneous": statistics.mean(extraneous(*pair) for pair in graded),
        "can_be_carried_out": statistics.mean(workable) if workable else None,
        "median_tokens": statistics.median(tokens) if tokens else None,
        "median_seconds": statistics.median(reply.seconds for reply in replies),
        "total_seconds": sum(reply.seconds for reply in replies),
    }
