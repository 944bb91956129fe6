"""Getting a plan that can be followed: ask, check, and hand back the reason for a rejection."""

import dataclasses

from hybrid_envs.planning import ImpossibleError, Situation, check, solve
from hybrid_jax.authoring.controls import options_of, scripted_plan
from hybrid_jax.authoring.grounding import ground
from hybrid_jax.authoring.prompts import CORRECTION, Prompts, fill
from hybrid_jax.authoring.recording import Attempt, Plan
from hybrid_jax.errors import LLMError
from hybrid_jax.language.asking import Asker
from hybrid_jax.language.llm import Request
from hybrid_jax.language.replies import read_plan

ATTEMPTS = 4
PLAN_TOKENS = 200


@dataclasses.dataclass
class Planner:
    asker: Asker
    prompts: Prompts
    names: list[str]  # the subgoals that the task can recognise
    free_text: bool = False
    keep_ungrounded: bool = False  # and so skip the check, which such a plan could never pass
    fall_back: bool = False  # to a scripted plan, labelled so, when every attempt is rejected
    grounding: dict[str, str | None] = dataclasses.field(default_factory=dict)

    def request(self, situation: Situation, trigger: str) -> Request:
        options = options_of(situation)
        text = fill(
            self.prompts.replan if trigger == "failure" else self.prompts.plan,
            task=situation.task,
            state=situation.caption,
            options=", ".join(options),
            subgoal=solve(situation)[0] if trigger == "failure" else "",
        )
        return Request((("user", text),), PLAN_TOKENS, () if self.free_text else tuple(options))

    def plan(self, situation: Situation, trigger: str) -> Plan:
        request, fallback = self.request(situation, trigger), scripted_plan(situation, trigger)
        for _ in range(ATTEMPTS):
            reply = self.asker.ask(request)
            steps = read_plan(reply)
            attempt = Attempt(reply=reply.text, malformed=steps is None)
            fallback.attempts.append(attempt)
            try:
                return fallback.model_copy(
                    update={"steps": self._accept(situation, steps), "source": "llm"}
                )
            except ImpossibleError as error:
                attempt.rejected = str(error)
            more = ("assistant", reply.text), ("user", fill(CORRECTION, reason=attempt.rejected))
            # Free text is long, so only the last exchange is kept, to stay within the context.
            earlier = request.messages[:1] if self.free_text else request.messages
            request = dataclasses.replace(request, messages=(*earlier, *more))
        if self.fall_back:
            return fallback
        raise LLMError(
            f"no workable plan in {ATTEMPTS} attempts for {situation.task!r} from "
            f"{situation.caption!r} ({attempt.rejected}); use a stronger model, or "
            "--plans fallback to script the plans that fail"
        )

    def _accept(self, situation: Situation, steps: list[str] | None) -> list[str]:
        if steps is None:
            raise ImpossibleError("the reply is not a list of steps")
        meanings = {step: ground(step, self.names) for step in steps}
        self.grounding |= {step: name for step, name in meanings.items() if step != name}
        if self.keep_ungrounded:
            return steps
        steps = [step for step in steps if meanings[step]]
        return steps[: len(check(situation, [str(meanings[step]) for step in steps]))]
