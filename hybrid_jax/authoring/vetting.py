"""How far a guide can be trusted."""

import dataclasses
import statistics
from typing import Any

from scipy.optimize import isotonic_regression

from hybrid_envs.captions import NEAREST
from hybrid_jax.authoring.answers import Answer
from hybrid_jax.authoring.belief_file import believed_by_milestone
from hybrid_jax.authoring.belief_recording import BeliefRecording
from hybrid_jax.authoring.chaining import plan_in_words
from hybrid_jax.authoring.recording import Recording
from hybrid_jax.errors import one_line

SHOWN_MALFORMED = 5
THRESHOLD = 0.5  # of P(done). Fixed, never fitted to events


@dataclasses.dataclass(frozen=True)
class Vetting:
    """The report of `precompute`. Print it to read it."""

    recording: Any  # a `Recording`, or for Facts a `BeliefRecording`
    replies: int
    malformed: int
    rank_correlation: dict[str, float | None]  # of scores with true progress; None if constant
    done_agreement: float | None  # the share of done flags that are right; Facts have none
    calls: int  # made now, not read from the cache
    tokens: int
    seconds: float
    probes: int = 0  # cached questions that were asked again, to see that the model is the same
    remarks: tuple[str, ...] = ()  # on how the model was asked

    def __str__(self) -> str:
        has_beliefs = isinstance(self.recording, BeliefRecording)
        lines = (_belief_lines if has_beliefs else _plan_lines)(self.recording)
        lines += ["", "Rank correlation of scores with true progress"]
        for name, value in self.rank_correlation.items():
            lines.append(f"  {name}: {'none, all are equal' if value is None else f'{value:.2f}'}")
        lines += [f"Warning: {message}" for message in erased_scores(self.recording, None)]
        tokens = "not reported" if self.calls and not self.tokens else self.tokens
        probes = f"; cached answers checked: {self.probes}" if self.probes else ""
        lines.append("")
        if self.done_agreement is not None:
            lines.append(
                f"Done flags that agree with events: {self.done_agreement:.0%} "
                f"(threshold {THRESHOLD}, not fitted)"
            )
        lines += [
            f"Malformed replies: {self.malformed} of {self.replies} "
            f"({self.malformed / self.replies:.0%}); none is used",
            *self.remarks,
            f"LLM calls: {self.calls}; tokens out: {tokens}; time: {self.seconds:.1f} s" + probes,
        ]
        return "\n".join(one_line(line, 10_000) for line in lines)


def _plan_lines(recording: Recording) -> list[str]:
    lines = [f"Guide for {recording.family}", "", "Plans"]
    for plan in recording.plans:
        rejected = sum(attempt.rejected is not None for attempt in plan.attempts)
        lines.append(f"  {plan.state} ({plan.trigger}; {plan.source}; {rejected} rejected)")
        lines.append(f"    {' > '.join(plan.steps)}")
    if recording.choices:
        lines += ["", "Where whole plans failed, the step prompt asked for one step at a time"]
        lines += [f"  {c.state} > {c.step} ({c.how})" for c in recording.choices]
        lines.append(f"  Steps: {recording.who_chose}")
    if ungrounded := [step for step, name in recording.grounding.items() if name is None]:
        lines += ["", "Steps that could not be grounded", *(f"  {step!r}" for step in ungrounded)]
    return lines


def _belief_lines(recording: BeliefRecording) -> list[str]:
    names, beliefs = recording.names, recording.beliefs()
    goal = repr(names.goal) if names.goal else "every milestone"
    lines = [f"Guide for {goal}, from {'the' if names.manual else 'no'} manual", ""]
    lines.append(f"Beliefs ({recording.sources['beliefs']})")
    for milestone, row in believed_by_milestone(beliefs).items():
        if "needs" in row:
            row["needs"] = [f"{amount} {name}" for name, amount in row["needs"].items()]
        if row or milestone in recording.rows:
            parts = (f"{relation} {', '.join(things)}" for relation, things in row.items())
            lines.append(f"  {milestone}: {'; '.join(parts) or 'nothing'}")
    lines += ["", "Plan", *(f"  {step}" for step in plan_in_words(beliefs))]
    if bad := recording.malformed:
        lines += ["", f"Questions with a malformed reply ({len(bad)}; guide.json has them all)"]
        lines += [f"  {m.question} {one_line(repr(m.reply), 80)}" for m in bad[:SHOWN_MALFORMED]]
    return lines


def is_done(answer: Answer) -> bool:
    """The done flag of an answer. A malformed one counts as not done."""
    return answer.value is not None and answer.value > THRESHOLD


def _is_flat_once_calibrated(row: list[Answer]) -> bool:
    values = [answer.value for answer in row[NEAREST:] if answer.value is not None]
    return bool(values) and len(isotonic_regression(values, increasing=False).blocks[:-1]) == 1


def erased_scores(recording: Recording | BeliefRecording, calibrate: bool | None) -> list[str]:
    """A warning, if calibration leaves some subgoals with one score for every distance."""
    if not recording.is_calibrated(calibrate) or recording.scores.source == "zero":
        return []
    rows = recording.scores.by_subgoal
    flat = [one_line(repr(name), 80) for name in rows if _is_flat_once_calibrated(rows[name])]
    if not flat:
        return []
    return [
        f"the scores of {', '.join(flat)} do not fall with distance, so calibration makes them "
        "flat and nothing of them is used; change the score prompt or the model"
    ]


def _rank_correlation(row: list[Answer]) -> float | None:
    done, unready, *by_distance = row
    values = [a.value for a in (unready, *reversed(by_distance), done) if a.value is not None]
    if len(set(values)) < 2:
        return None
    return statistics.correlation(values, range(len(values)), method="ranked")


def vet(recording: Recording | BeliefRecording, calls: int, tokens: int, seconds: float) -> Vetting:
    """Compares a recording's answers with what is true of its captions."""
    scores = recording.scores.by_subgoal
    done = recording.done.by_subgoal if isinstance(recording, Recording) else {}
    malformed = [
        answer.value is None for row in (*scores.values(), *done.values()) for answer in row
    ]
    if isinstance(recording, BeliefRecording):
        malformed += [i < len(recording.malformed) for i in range(recording.questions)]
    else:
        malformed += [attempt.malformed for plan in recording.plans for attempt in plan.attempts]
        malformed += [attempt.malformed for c in recording.choices for attempt in c.attempts]
    agrees = [
        answer.value is not None and is_done(answer) == (i == 0)
        for row in done.values()
        for i, answer in enumerate(row)
    ]
    ranks = {name: _rank_correlation(row) for name, row in scores.items()}
    return Vetting(
        recording,
        len(malformed),
        sum(malformed),
        ranks,
        statistics.mean(agrees) if agrees else None,
        calls,
        tokens,
        seconds,
    )
