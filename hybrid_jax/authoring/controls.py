"""Plans and scores that no language model made. Each is labelled with the control's name."""

from collections.abc import Callable, Sequence

import numpy as np

from hybrid_envs.planning import Agenda, ImpossibleError, Situation, check, solve, workable_plans
from hybrid_envs.subgoals import DISTANCES, Subgoal
from hybrid_jax.authoring.answers import Answer, Answers
from hybrid_jax.authoring.belief_recording import BeliefRecording
from hybrid_jax.authoring.recording import Plan, Recording, triggers_of
from hybrid_jax.errors import InputError
from hybrid_jax.guidance.guide import FAR_SCORE, NEAR_SCORE

type Planner = Callable[[str, str, list[str]], Sequence[str]]  # (task, state, options) -> steps
type Scorer = Callable[[str, str], float]  # (subgoal, caption) -> score

LINEAR = (1.0, 0.0, *np.linspace(NEAR_SCORE, FAR_SCORE, len(DISTANCES)).tolist())


def options_of(situation: Situation) -> list[str]:
    """The subgoals still in play, in alphabetical order so that it gives no plan away."""
    return sorted(set(solve(situation)))


def scripted_plan(situation: Situation, trigger: str) -> Plan:
    """The solver's shortest plan."""
    steps = solve(situation)
    return Plan(
        task=situation.task,
        state=situation.caption,
        trigger=trigger,
        source="scripted",
        steps=steps,
    )


def _answers(captions: Sequence[str], values: Sequence[float | None]) -> list[Answer]:
    return [
        Answer(caption=caption, value=value)
        for caption, value in zip(captions, values, strict=True)
    ]


def scripted_answers(subgoals: Sequence[Subgoal]) -> tuple[Answers, Answers]:
    """Scores that are linear in distance, and true done flags."""
    scores = {subgoal.name: _answers(subgoal.captions, LINEAR) for subgoal in subgoals}
    done = {subgoal.name: _answers(subgoal.conditions, (1, 0, 0)) for subgoal in subgoals}
    return Answers(source="scripted", by_subgoal=scores), Answers(
        source="scripted", by_subgoal=done
    )


def scripted(agenda: Agenda) -> Recording:
    """Shortest plans, scores that are linear in distance, and true done flags."""
    scores, done = scripted_answers(agenda.needed)
    plans = [
        scripted_plan(s, trigger) for trigger in triggers_of(agenda) for s in agenda.situations
    ]
    return Recording(family=agenda.name, plans=plans, scores=scores, done=done)


def with_plans(
    recording: Recording, agenda: Agenda, control: str | Planner, seed: int
) -> Recording:
    """The recording with its plans replaced by those of a control, or of a user's function.

    `random` plans pass the check. `reversed` ones are the guide's, backwards, and do not.
    """
    if control == "guide":
        return recording
    rng = np.random.default_rng(seed)
    situations = {(s.task, s.caption): s for s in agenda.situations}

    def steps(plan: Plan) -> list[str]:
        situation = situations[plan.task, plan.state]
        if callable(control):
            try:
                return check(situation, control(plan.task, plan.state, options_of(situation)))
            except ImpossibleError as error:
                raise InputError(f"the planner's plan for {plan.state!r} fails: {error}") from None
        if control == "random":
            workable = workable_plans(situation)
            return workable[rng.integers(len(workable))]
        return plan.steps[::-1] if control == "reversed" else solve(situation)

    source = "function" if callable(control) else control
    plans = [
        p.model_copy(update={"steps": steps(p), "source": source, "attempts": []})
        for p in recording.plans
        if (p.task, p.state) in situations
    ]
    return recording.model_copy(update={"plans": plans, "choices": []})


def with_scores[R: (Recording, BeliefRecording)](
    recording: R, control: str | Scorer, seed: int
) -> R:
    """The recording with its scores replaced by those of a control, or of a user's function.

    `reversed` is one minus the guide's score, and `zero` leaves only the plan's stage.
    """
    if control == "guide":
        return recording
    rng = np.random.default_rng(seed)

    def score(name: str, answer: Answer, linear: float) -> float | None:
        if callable(control):
            if not 0 <= (value := float(control(name, answer.caption))) <= 1:
                raise InputError(
                    f"the scorer gave {value} for {answer.caption!r}; scores lie in [0, 1]"
                )
            return value
        if control == "reversed":
            return None if answer.value is None else 1 - answer.value
        return rng.random() if control == "random" else {"scripted": linear, "zero": 0.0}[control]

    scores = {
        name: _answers(
            [a.caption for a in row], [score(name, *pair) for pair in zip(row, LINEAR, strict=True)]
        )
        for name, row in recording.scores.by_subgoal.items()
    }
    source = "function" if callable(control) else control
    return recording.model_copy(update={"scores": Answers(source=source, by_subgoal=scores)})
