"""Asking the language model again when a milestone has stalled, with what has been observed."""

import dataclasses
import functools
import warnings

import numpy as np
from jaxtyping import Bool

from hybrid_jax.authoring.beliefs import Beliefs
from hybrid_jax.authoring.chaining import stalls
from hybrid_jax.authoring.prompts import fill
from hybrid_jax.authoring.weighing import Knowledge
from hybrid_jax.errors import one_line
from hybrid_jax.language.asking import Asker
from hybrid_jax.language.llm import LLM, Request
from hybrid_jax.language.replies import read_plan

ADVISED = 0.7  # the probability that a step of the model's new plan is needed
PLAN_TOKENS = 200
REPLAN = (
    "You plan for an agent. Choose the allowed subgoals that finish the task, in order, and reply "
    "with a JSON list.\n{manual}\n"
    "Allowed subgoals: {options}\n"
    "State: {state}\n"
    'The agent ran out of time on "{subgoal}", so plan again from the start.\n'
    "Task: {subgoal}\n"
    "Plan:"
)

# A row for each stalled milestone, with the steps that the model put before it. The diagonal says
# that the model has answered.
type Advice = Bool[np.ndarray, "milestone milestone"]


def with_advice(beliefs: Beliefs, advice: Advice) -> Beliefs:
    """The beliefs, in which each milestone is likely to come after the steps advised for it."""
    earlier = advice & ~np.eye(len(advice), dtype=bool)
    return dataclasses.replace(
        beliefs, after=np.where(earlier, np.fmax(beliefs.after, ADVISED), beliefs.after)
    )


def observed(knowledge: Knowledge) -> str:
    """What experience has shown, without counts, so that seeds which saw the same ask the same."""
    beliefs, names = knowledge.beliefs, knowledge.beliefs.names
    sentences = []
    for row in np.flatnonzero(knowledge.events):
        clauses = [
            f"{words} {' and '.join(np.array(columns, object)[chances[row] > 0.5])}"
            for words, columns, chances in (
                ("holding", names.holdings, beliefs.needs),
                ("at", names.places, beliefs.near),
                ("and got", names.holdings, beliefs.gives),
            )
            if (chances[row] > 0.5).any()
        ]
        sentences.append(" ".join([f'It has managed "{names.milestones[row]}"', *clauses]) + ".")
    return " ".join(sentences) or "It has managed nothing yet."


@dataclasses.dataclass
class Adviser:
    """Sends the replan prompt once for each milestone that stalls.

    Attributes:
        messages: what went wrong. After a failure nothing more is asked.
    """

    llm: LLM
    messages: list[str] = dataclasses.field(default_factory=list)

    @property
    def calls(self) -> int:
        """How many requests the model has answered."""
        return self.asker.calls + self.asker.probes if "asker" in vars(self) else 0

    @functools.cached_property
    def asker(self) -> Asker:
        """Made on the first stall, since making it calls the server, which may be down."""
        return Asker(self.llm, quiet=True)

    def on_stalls(self, knowledge: Knowledge, advice: Advice) -> Advice:
        """`advice` with a row for each milestone that has newly stalled."""
        names, advice = knowledge.beliefs.names, np.array(advice)
        for row in np.flatnonzero((stalls(knowledge) > 0) & ~advice.diagonal()):
            if self.messages:
                break
            stalled = names.milestones[row]
            try:
                reply = self.asker.ask(self.request(knowledge, stalled))
            except Exception as error:  # whatever a model of the user's own raises
                self.messages.append(
                    f"the LLM gave no new plan for {one_line(stalled)!r}, so training goes on with "
                    f"experience alone: {one_line(error, 600)}"
                )
                warnings.warn(self.messages[-1], stacklevel=2)
                break
            steps = [*(read_plan(reply) or []), stalled]
            advice[row] = np.isin(names.milestones, steps[: steps.index(stalled) + 1])
        return advice

    def request(self, knowledge: Knowledge, stalled: str) -> Request:
        names = knowledge.beliefs.names
        text = fill(
            REPLAN,
            manual=f"\nManual:\n{names.manual}\n" if names.manual else "",
            options=", ".join(names.milestones),
            state=observed(knowledge),
            subgoal=stalled,
        )
        return Request((("user", text),), PLAN_TOKENS, names.milestones)
