"""Getting a plan that can be followed: ask, check, and hand back the reason for a rejection."""

import dataclasses
import functools
import json
from collections.abc import Sequence

from hybrid_envs.planning import Agenda, ImpossibleError, Situation, check, solve
from hybrid_envs.subgoals import Subgoal
from hybrid_jax.authoring.answers import shortened
from hybrid_jax.authoring.controls import options_of, scripted_plan
from hybrid_jax.authoring.grounding import carry_out, ground
from hybrid_jax.authoring.prompts import CORRECTION, Prompts, fill
from hybrid_jax.authoring.recording import MAX_PLAN_STEPS, Attempt, Choice, Plan
from hybrid_jax.authoring.stepwise import Stepper
from hybrid_jax.errors import LLMError, one_line
from hybrid_jax.language.asking import Asker
from hybrid_jax.language.llm import Reply, Request
from hybrid_jax.language.reasoning import shows_reasoning
from hybrid_jax.language.replies import answer_of, may_be_unfinished_reasoning, read_plan

ATTEMPTS = 4
PLAN_TOKENS = 200  # the least that a plan may take, reasoning aside
ECHOED_CHARACTERS = 1200  # of a rejected reply, when it is shown to the model again


@dataclasses.dataclass
class Planner:
    """Asks a model for whole plans, and for one step at a time where those fail.

    Attributes:
        free_text: the model words its own steps, instead of choosing among the subgoals. It is
            then asked for whole plans only.
        keep_ungrounded: keep steps that mean nothing here. Such plans are not checked.
        fall_back: where a whole plan fails, use a scripted one, labelled so, and ask no more.
        max_tokens: raises the limit on a plan's length.
        grounding: the subgoal of each free-text step so far, or None if it has none.
        replies: every reply so far.
    """

    asker: Asker
    prompts: Prompts
    agenda: Agenda
    free_text: bool = False
    keep_ungrounded: bool = False
    fall_back: bool = False
    max_tokens: int = PLAN_TOKENS
    grounding: dict[str, str | None] = dataclasses.field(default_factory=dict)
    replies: list[Reply] = dataclasses.field(default_factory=list)

    @functools.cached_property
    def _needed(self) -> list[Subgoal]:
        return self.agenda.needed

    def request(self, situation: Situation, trigger: str) -> Request:
        """The first request for a plan."""
        options = options_of(situation)
        text = fill(
            self.prompts.replan if trigger == "failure" else self.prompts.plan,
            task=situation.task,
            state=situation.caption,
            options=", ".join(options),
            subgoal=solve(situation)[0] if trigger == "failure" else "",
        )
        choices = () if self.free_text else tuple(options)
        return Request((("user", text),), self._tokens_for(options), choices)

    def _tokens_for(self, options: list[str]) -> int:
        """The limit on a reply, which leaves room to list all of `options`."""
        return max(PLAN_TOKENS, self.max_tokens, len(json.dumps(options)) // 2)

    def plans(self, cases: Sequence[tuple[Situation, str]]) -> tuple[list[Plan], list[Choice]]:
        """A plan for each (situation, trigger), and the choices that were asked for one by one."""
        # One kind of prompt after the other, so that a server can reuse what they begin with.
        plans = self.asker.each("plans", lambda case: self._whole_plan(*case), cases)
        failed = [i for i, plan in enumerate(plans) if plan.source != "llm"]
        if self.fall_back or not failed:
            return plans, []
        tokens = self._tokens_for([subgoal.name for subgoal in self._needed])
        stepper = Stepper(self.asker, self.prompts.step, self._needed, tokens)
        walks = self.asker.each("steps", lambda i: stepper.walk(cases[i][0]), failed)
        self.replies += stepper.replies
        for i, walk in zip(failed, walks, strict=True):
            plans[i].steps = [choice.step for choice in walk]
            plans[i].source = "llm-stepwise" if any(c.is_the_models for c in walk) else "forced"
        # In the order of the plans, which does not depend on which thread was first.
        distinct = {id(choice): choice for walk in walks for choice in walk}
        return plans, list(distinct.values())

    def _whole_plan(self, situation: Situation, trigger: str) -> Plan:
        """The model's first plan that passes the check, or a scripted one, with every attempt."""
        request, fallback = self.request(situation, trigger), scripted_plan(situation, trigger)
        for _ in range(ATTEMPTS):
            reply = self.asker.ask(request)
            self.replies.append(reply)
            steps = read_plan(reply)
            attempt = Attempt(reply=shortened(reply.text), malformed=steps is None)
            fallback.attempts.append(attempt)
            try:
                return fallback.model_copy(
                    update={"steps": self._accept(situation, steps), "source": "llm"}
                )
            except ImpossibleError as error:
                attempt.rejected = str(error)
            request = self._with_correction(request, reply, attempt.rejected)
        # A model that never gets to the end of its reasoning will do no better on single steps.
        ran_out = may_be_unfinished_reasoning(request, reply)
        if self.fall_back or not (self.free_text or ran_out):
            return fallback
        remedy = "raise --context for more room to think" if ran_out else "use a stronger model"
        raise LLMError(
            f"no workable plan in {ATTEMPTS} attempts for {situation.task!r} from "
            f"{situation.caption!r} ({one_line(attempt.rejected, 300)}); "
            f"{remedy}, or use --plans fallback to script the plans that fail"
        )

    def _with_correction(self, request: Request, reply: Reply, reason: str) -> Request:
        """The conversation so far, kept short enough to stay within the context."""
        said = answer_of(reply) if shows_reasoning(reply.text) else reply.text
        said = said if len(said) <= ECHOED_CHARACTERS else said[: ECHOED_CHARACTERS // 4]
        said = said if said.strip() else "(no answer)"  # some servers refuse an empty message
        exchange = ("assistant", said), ("user", fill(CORRECTION, reason=reason))
        only_last_exchange = self.free_text or reply.cut_off
        earlier = request.messages[:1] if only_last_exchange else request.messages
        return dataclasses.replace(request, messages=(*earlier, *exchange))

    def _accept(self, situation: Situation, steps: list[str] | None) -> list[str]:
        """The steps to keep. Raises `ImpossibleError` with the reason for rejecting them."""
        if steps is None:
            raise ImpossibleError("the reply is not a list of steps")
        if len(steps) > MAX_PLAN_STEPS:
            raise ImpossibleError(f"it has more than {MAX_PLAN_STEPS} steps")
        meanings = {step: ground(step, self._needed) for step in steps}
        self.grounding.update({step: name for step, name in meanings.items() if step != name})
        if self.keep_ungrounded:
            return steps
        kept: list[str] = []
        for step in filter(meanings.get, steps):
            # "Open the door" after "unlock the door" says the same thing twice.
            if not (kept and step != kept[-1] and meanings[step] == meanings[kept[-1]]):
                kept.append(step)
        kept = kept[: len(check(situation, [str(meanings[step]) for step in kept]))]
        # A step that was left out may still spoil the plan, as putting down the key does.
        needless = {s.name for s in self.agenda.subgoals} - {s.name for s in self._needed}
        carry_out(situation, steps, self.agenda.subgoals, optional=needless)
        return kept
