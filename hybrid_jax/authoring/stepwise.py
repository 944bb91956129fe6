"""Planning one subgoal at a time, for a model whose whole plans fail."""

import dataclasses
import json
from collections.abc import Sequence

from hybrid_envs.planning import ImpossibleError, Situation, solve
from hybrid_envs.subgoals import Subgoal
from hybrid_jax.authoring.answers import shortened
from hybrid_jax.authoring.controls import options_of
from hybrid_jax.authoring.grounding import ground
from hybrid_jax.authoring.prompts import STEP_CORRECTION, fill
from hybrid_jax.authoring.recording import Attempt, Choice, How
from hybrid_jax.errors import LLMError, one_line
from hybrid_jax.language.asking import Asker
from hybrid_jax.language.llm import Reply, Request
from hybrid_jax.language.replies import answer_of, read_plan

STEP_ATTEMPTS = 7  # enough to rule out all but one option, in any situation of a grid task
ECHOED_CHARACTERS = 80  # of a reply that names no subgoal, when it is shown to the model again


def check_step(situation: Situation, subgoal: str) -> None:
    """Raises `ImpossibleError` unless `subgoal` is possible now and leaves fewer steps to go.

    The steps before do not count, so one answer serves every plan that passes through `situation`.
    """
    reached = situation.after(subgoal)
    if reached is not None and len(solve(reached)) >= len(solve(situation)):
        raise ImpossibleError("it brings the end of the task no nearer")


@dataclasses.dataclass
class Stepper:
    """Asks a model which subgoal comes next, once for each situation.

    Attributes:
        prompt: the `step` prompt.
        subgoals: those that a reply may name.
        max_tokens: how long a reply may be, reasoning aside.
        choices: what came of each situation so far.
        replies: every reply so far.
    """

    asker: Asker
    prompt: str
    subgoals: Sequence[Subgoal]
    max_tokens: int
    choices: dict[Situation, Choice] = dataclasses.field(default_factory=dict)
    replies: list[Reply] = dataclasses.field(default_factory=list)

    def walk(self, start: Situation) -> list[Choice]:
        """The choices from `start` to the step that wins. Raises `LLMError` if one fails."""
        walked: list[Choice] = []
        situation: Situation | None = start
        while situation is not None:
            # Two threads may get here at once. The asker then gives both the same replies.
            choice = self.choices.get(situation) or self._choose(situation)
            walked.append(self.choices.setdefault(situation, choice))
            situation = situation.after(choice.step)
        return walked

    def _choose(self, situation: Situation) -> Choice:
        """Hands each rejected choice back with the reason, and does not offer it again."""
        options = options_of(situation)
        attempts: list[Attempt] = []

        def outcome(step: str, how: How) -> Choice:
            task, state = situation.task, situation.caption
            return Choice(
                task=task, state=state, options=options, step=step, how=how, attempts=attempts
            )

        text = fill(
            self.prompt, task=situation.task, state=situation.caption, options=", ".join(options)
        )
        messages: tuple[tuple[str, str], ...] = (("user", text),)
        left = options
        while len(left) > 1 and len(attempts) < STEP_ATTEMPTS:
            reply = self.asker.ask(Request(messages, self.max_tokens, tuple(left)))
            self.replies.append(reply)
            listed = read_plan(reply)  # of a list of several subgoals, the first is the next one
            step = ground(listed[0], self.subgoals) if listed else None
            attempts.append(Attempt(reply=shortened(reply.text), malformed=step is None))
            try:
                if step is None or step not in left:
                    raise ImpossibleError("it is none of the allowed subgoals that are left")
                check_step(situation, step)
            except ImpossibleError as error:
                attempts[-1].rejected = reason = str(error)
            else:
                return outcome(step, "first try" if len(attempts) == 1 else "after a rejection")
            left = [option for option in left if option != step]
            said = json.dumps([step], ensure_ascii=False) if step else _start_of(reply)
            messages += ("assistant", said), ("user", fill(STEP_CORRECTION, reason=reason))
        if len(left) > 1:
            raise LLMError(
                f"no workable plan, and no next step in {STEP_ATTEMPTS} attempts, for "
                f"{situation.task!r} from {situation.caption!r} ({one_line(reason, 300)}); "
                "use a stronger model, or use --plans fallback to script the plans that fail"
            )
        return outcome(left[0], "last option left" if attempts else "only option")


def _start_of(reply: Reply) -> str:
    """The start of a reply's answer. It is never empty, as some servers refuse an empty message."""
    return one_line(answer_of(reply), ECHOED_CHARACTERS) or "(no answer)"
