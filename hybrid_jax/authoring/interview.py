"""Asking a model what each milestone needs and gives, and where it is done."""

import collections
from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import expit, logit

from hybrid_envs.names import Names
from hybrid_jax.authoring import questions
from hybrid_jax.authoring.answers import shortened
from hybrid_jax.authoring.belief_recording import DOUBT, BeliefRecording, Malformed, Row
from hybrid_jax.authoring.beliefs import RELATIONS
from hybrid_jax.authoring.prompts import FOR_FACTS, Prompts
from hybrid_jax.authoring.scoring import REMEDY, ask_scores, distinct_parameters, score_requests
from hybrid_jax.errors import LLMError, one_line
from hybrid_jax.language.asking import Asker
from hybrid_jax.language.chat import TEMPLATE_TOKENS
from hybrid_jax.language.llm import Reply, Request
from hybrid_jax.language.replies import read_yes

WIDEST_GAP = 3.0  # in log-odds: how far below the surest name another may be, and be believed
HIGHEST_BAR = 4.0  # log-odds above this, a P(yes) of 0.982, are believed however wide the gap
FEWEST_TO_JUDGE = 4  # replies of one kind, before most of them being malformed is refused


def calibrated(chances: Sequence[float | None]) -> list[float | None]:
    """Beliefs from the P(yes) of questions that differ in only one name.

    A small model that is sure of one name leans to yes for the names that go with it. So a name is
    believed only if the model says yes, and its log-odds are within `WIDEST_GAP` of the surest.
    A plain yes or no stays what it is. No belief is nearer than `DOUBT` to 0 or 1.
    """
    odds = logit(np.array(chances, float))
    bar = np.clip(np.nanmax([0, *odds]) - WIDEST_GAP, 0, HIGHEST_BAR)
    beliefs = DOUBT + (1 - 2 * DOUBT) * expit(odds - bar)
    return [None if np.isnan(belief) else round(float(belief), 3) for belief in beliefs]


def _unless_beaten(chance: float | None, rival: float | None) -> float | None:
    """The chance of a claim, lowered if a claim that rules it out is likelier."""
    if chance is None or rival is None or rival <= chance:
        return chance
    return min(chance, 1 - rival)


class _Interview:
    """The questions about one task, and the answers so far."""

    def __init__(self, asker: Asker, names: Names, max_tokens: int) -> None:
        self.asker, self.names, self.max_tokens = asker, names, max_tokens
        self.rows = {milestone: Row() for milestone in names.milestones}
        self.replies: dict[Request, Reply] = {}
        self.malformed: dict[Request, Malformed] = {}
        self._asked: dict[str, set[Request]] = collections.defaultdict(set)  # by kind of answer

    def ask[T](
        self,
        label: str,
        kind: str | None,
        requests: list[Request],
        read: Callable[[Reply], T | None],
    ) -> list[T | None]:
        """The answers to `requests`. Raises `LLMError` once most of a `kind` are malformed."""
        replies = self.asker.each(label, self.asker.ask, requests) if requests else []
        answers = [read(reply) for reply in replies]
        for request, reply, answer in zip(requests, replies, answers, strict=True):
            self.replies[request] = reply
            if answer is None:
                question = request.messages[-1][1].rpartition("\n")[2]
                self.malformed[request] = Malformed(question=question, reply=shortened(reply.text))
        if kind:
            self._asked[kind].update(requests)
            if len(self._asked[kind]) >= FEWEST_TO_JUDGE:
                self.refuse_mostly_malformed(kind, self._asked[kind])
        return answers

    def refuse_mostly_malformed(self, kind: str, asked: set[Request]) -> None:
        bad = [found for request, found in self.malformed.items() if request in asked]
        if 2 * len(bad) > len(asked):
            raise LLMError(
                f"{len(bad)} of {len(asked)} replies that should be {kind} are malformed, such as "
                f"'{one_line(bad[0].reply, 100)}'; {REMEDY.replace('the prompt or ', '')}"
            )

    def chances(self, label: str, entries: list[tuple[str, str, str]]) -> list[float | None]:
        """P(yes) for each (relation, milestone, name)."""
        requests = [questions.whether(self.names, *entry, self.max_tokens) for entry in entries]
        return self.ask(label, "yes or no", requests, read_yes)

    def ask_sources(self, relation: str) -> None:
        """Fills in `gives` or `builds`: the model lists milestones, then confirms each."""
        milestones, things = self.names.milestones, getattr(self.names, RELATIONS[relation])
        requests = [questions.which(self.names, relation, x, self.max_tokens) for x in things]
        lists = self.ask(
            relation, "lists", requests, lambda reply: questions.read_milestones(reply, milestones)
        )
        for thing, listed in zip(things, lists, strict=True):
            beliefs: dict[str, float | None]
            beliefs = dict.fromkeys(milestones, None if listed is None else DOUBT)
            listed = listed or []
            chances = self.chances(relation, [(relation, name, thing) for name in listed])
            if relation == "builds":
                # A small model takes the place where something is done for one that it builds.
                rivals = self.chances(relation, [("near", name, thing) for name in listed])
                chances = list(map(_unless_beaten, chances, rivals))
            beliefs.update(zip(listed, calibrated(chances), strict=True))
            for milestone, belief in beliefs.items():
                getattr(self.rows[milestone], relation)[thing] = belief

    def ask_conditions(self, milestone: str) -> None:
        """Fills in a milestone's `needs`, `near`, `after` and amounts."""
        row = self.rows[milestone]
        # What gives or builds something comes first through that thing, and needs no `after`.
        levers = [
            name
            for name, other in self.rows.items()
            if name != milestone and not (other.believed("gives") or other.believed("builds"))
        ]
        candidates = {
            "needs": [name for name in self.names.holdings if name not in row.believed("gives")],
            "near": [name for name in self.names.places if name not in row.believed("builds")],
            "after": levers,
        }
        label = one_line(milestone, 40).replace("[", "(")  # a progress bar reads [ as markup
        for relation, things in candidates.items():
            chances = self.chances(label, [(relation, milestone, thing) for thing in things])
            getattr(row, relation).update(zip(things, calibrated(chances), strict=True))
        needed = row.believed("needs")
        requests = [questions.how_many(self.names, milestone, x, self.max_tokens) for x in needed]
        # Many manuals state no amounts, so no share of malformed ones is refused. They count as 1,
        # and so does 0, which contradicts the surer answer that there is a need.
        amounts = self.ask(label, None, requests, questions.read_amount)
        row.amounts.update({x: amount for x, amount in zip(needed, amounts, strict=True) if amount})

    def prerequisites(self, milestone: str) -> list[str]:
        """The milestones that are believed to provide something that `milestone` calls for."""
        row = self.rows[milestone]
        needs, near, after = (set(row.believed(name)) for name in ("needs", "near", "after"))
        return [
            name
            for name, other in self.rows.items()
            if name in after
            or needs.intersection(other.believed("gives"))
            or near.intersection(other.believed("builds"))
        ]


def ask_beliefs(
    asker: Asker, names: Names, prompts: Prompts = FOR_FACTS, max_tokens: int = 8
) -> BeliefRecording:
    """Asks a model for a whole guide to a task that has `Facts`.

    With a goal, it asks only about the milestones that are believed to lead there.

    Args:
        asker: the model, behind its answer cache.
        names: what the task calls things, with its goal and manual.
        prompts: holds the `score` prompt.
        max_tokens: how long an answer may be, reasoning aside.

    Returns:
        The beliefs, and the scores of the milestones that were asked about.

    Raises:
        LLMError: if the manual does not fit the model's context, or most replies are malformed.

    Example:
        guide = ask_beliefs(Asker(connect("ollama:qwen2.5:14b")), facts.names(task))
    """
    _refuse_long_manual(asker, names, max_tokens)
    per_milestone = len(names.holdings) + len(names.places)
    asker.console.print(
        f"Asking about {'up to ' * bool(names.goal)}{len(names.milestones)} milestones; "
        f"each takes at least {per_milestone + 6} LLM calls, unless they are cached"
    )
    interview = _Interview(asker, names, max_tokens)
    interview.ask_sources("gives")
    interview.ask_sources("builds")
    asked = [names.goal] if names.goal else list(names.milestones)
    for milestone in asked:  # which grows as it is gone through
        if not asker.console.is_terminal:  # where no progress bar is shown
            asker.console.print(f"Asking about {one_line(milestone)}")
        interview.ask_conditions(milestone)
        asked += [name for name in interview.prerequisites(milestone) if name not in asked]
    interview.refuse_mostly_malformed("yes, no, a list or a number", set(interview.replies))

    subgoals = [subgoal for subgoal in names.subgoals if subgoal.name in asked]
    scoring = ask_scores(asker, score_requests(prompts, subgoals, max_tokens))
    sent = {"beliefs": distinct_parameters(interview.replies.values()), "scores": scoring.sent}
    return BeliefRecording(
        names=names,
        llm=asker.identity | {"max_tokens": max_tokens} | ({"sent": sent} if scoring.sent else {}),
        prompts=questions.WORDING | {"score": prompts.score},
        source="llm",
        rows={name: row for name, row in interview.rows.items() if name in asked},
        questions=len(interview.replies),
        malformed=list(interview.malformed.values()),
        remarks=scoring.remarks,
        scores=scoring.answers,
    )


def _refuse_long_manual(asker: Asker, names: Names, max_tokens: int) -> None:
    """Refuses before the first call what the model's client would refuse at some later one."""
    context = getattr(asker.llm, "context", None)
    longest = max(
        (*names.milestones, *names.holdings, *names.places), key=lambda x: len(x.encode())
    )
    requests = (
        questions.which(names, "gives", longest, max_tokens),
        questions.whether(names, "near", longest, longest, max_tokens),
    )
    # A token is at least a byte.
    needed = TEMPLATE_TOKENS + max(
        sum(len(text.encode()) for _, text in request.messages) + request.max_tokens
        for request in requests
    )
    if isinstance(context, int) and needed > context:
        raise LLMError(
            f"a question with the manual and the names may take {needed} tokens but the context "
            f"is {context}; shorten the manual or raise --context"
        )
