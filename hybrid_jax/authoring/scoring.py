"""Asking a model for scores and done flags."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from hybrid_envs.subgoals import Subgoal
from hybrid_jax.authoring.answers import Answer, Answers, shortened
from hybrid_jax.authoring.prompts import Prompts, fill
from hybrid_jax.errors import LLMError, one_line
from hybrid_jax.language.asking import Asker
from hybrid_jax.language.llm import Reply, Request
from hybrid_jax.language.replies import read_score, read_yes

REMEDY = (
    "change the prompt or the model, or raise --max-tokens (--context, for a model that thinks "
    "first)"
)

type Question = tuple[str, str]  # a subgoal's name and one of its captions


class Scoring(NamedTuple):
    """What a model said of some subgoals' captions."""

    answers: Answers
    sent: list[dict[str, Any]]  # the parameters of the requests
    remarks: tuple[str, ...] = ()  # what a reader of scores should know of how they came about


def _requests(
    template: str, captions: Mapping[str, Sequence[str]], max_tokens: int
) -> dict[Question, Request]:
    """A request for each caption of each subgoal."""

    def request(subgoal: str, caption: str) -> Request:
        text = fill(template, subgoal=subgoal, state=caption)
        return Request((("user", text),), max_tokens, probabilities=True)

    return {(name, c): request(name, c) for name, row in captions.items() for c in row}


def score_requests(
    prompts: Prompts, subgoals: Sequence[Subgoal], max_tokens: int
) -> dict[Question, Request]:
    return _requests(prompts.score, {g.name: g.captions for g in subgoals}, max_tokens)


def done_requests(
    prompts: Prompts, subgoals: Sequence[Subgoal], max_tokens: int
) -> dict[Question, Request]:
    return _requests(prompts.done, {g.name: g.conditions for g in subgoals}, max_tokens)


def ask_scores(asker: Asker, requests: dict[Question, Request]) -> Scoring:
    """Raises `LLMError` if most of some subgoal's scores are malformed."""
    replies = asker.each("scores", asker.ask, list(requests.values()))
    scores = _answers(requests, replies, read_score)
    _refuse_mostly_malformed(scores)
    return Scoring(scores, distinct_parameters(replies), _remarks(replies))


def ask_done_flags(asker: Asker, requests: dict[Question, Request]) -> Scoring:
    replies = asker.each("done flags", asker.ask, list(requests.values()))
    return Scoring(_answers(requests, replies, read_yes), distinct_parameters(replies))


def distinct_parameters(replies: Iterable[Reply]) -> list[dict[str, Any]]:
    """Each set of parameters that the server accepted for any of `replies`, once."""
    distinct = {json.dumps(dict(reply.sent), sort_keys=True) for reply in replies if reply.sent}
    return [json.loads(parameters) for parameters in sorted(distinct)]


def _answers(
    questions: Iterable[Question], replies: list[Reply], read: Callable[[Reply], float | None]
) -> Answers:
    by_subgoal: dict[str, list[Answer]] = {}
    for (name, caption), reply in zip(questions, replies, strict=True):
        value = None if (exact := read(reply)) is None else round(exact, 4)
        answer = Answer(caption=caption, value=value, reply=shortened(reply.text))
        by_subgoal.setdefault(name, []).append(answer)
    return Answers(source="llm", by_subgoal=by_subgoal)


def _refuse_mostly_malformed(scores: Answers) -> None:
    for name, row in scores.by_subgoal.items():
        if 2 * len(bad := [answer for answer in row if answer.value is None]) > len(row):
            raise LLMError(
                f"{len(bad)} of {len(row)} scores for {name!r} are malformed, such as "
                f"'{one_line(bad[0].reply, 100)}'; {REMEDY}"
            )


def _remarks(scored: list[Reply]) -> tuple[str, ...]:
    remarks = []
    if by_text := sum(not r.first_token and read_yes(r) is not None for r in scored):
        remarks.append(
            f"Scores of 0 or 1, as the model gave no probabilities: {by_text} of {len(scored)}"
        )
    if any(r.sent and not {"temperature", "options"} & r.sent.keys() for r in scored):
        remarks.append("The server takes no temperature, so its answers are drawn at random")
    return tuple(remarks)
