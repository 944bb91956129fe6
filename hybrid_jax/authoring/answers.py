"""A model's scores and done flags: how they are asked for and stored."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, NamedTuple

import pydantic

from hybrid_envs.subgoals import Subgoal
from hybrid_jax.authoring.prompts import Prompts, fill
from hybrid_jax.errors import LLMError, one_line
from hybrid_jax.language.asking import Asker
from hybrid_jax.language.llm import Reply, Request
from hybrid_jax.language.replies import read_score, read_yes

KEPT_CHARACTERS = 4000  # of a reply. The answer cache has all of it
REMEDY = (
    "change the prompt or the model, or raise --max-tokens (--context, for a model that thinks "
    "first)"
)

type Probability = Annotated[float, pydantic.Field(ge=0, le=1)]
type Question = tuple[str, str]  # a subgoal's name and one of its captions


def shortened(reply: str) -> str:
    """A reply as a guide holds it. A long one, which is mostly reasoning, loses its middle."""
    left_out, half = len(reply) - KEPT_CHARACTERS, KEPT_CHARACTERS // 2
    if left_out <= 0:
        return reply
    return f"{reply[:half]}[{left_out} characters left out]{reply[-half:]}"


class Record(pydantic.BaseModel, extra="forbid"):
    """A part of guide.json. A field that it does not know is an error."""


class Answer(Record):
    """A score or a done flag for one caption."""

    caption: str
    value: Probability | None  # None: the reply was malformed
    reply: str | None = None


class Answers(Record):
    """For each subgoal's name, an answer to each of its captions."""

    source: str  # "llm", or the control that made them
    by_subgoal: dict[str, list[Answer]]


class Scoring(NamedTuple):
    """What a model said of some subgoals' captions."""

    scores: Answers
    done: Answers
    sent: dict[str, list[dict[str, Any]]]  # the parameters of the requests for each of the two
    remarks: tuple[str, ...]  # what a reader of the scores should know of how they came about


def caption_requests(
    prompts: Prompts, subgoals: Sequence[Subgoal], max_tokens: int
) -> tuple[dict[Question, Request], dict[Question, Request]]:
    """The requests for every score of `subgoals`, and those for every done flag."""

    def request(template: str, subgoal: Subgoal, caption: str) -> Request:
        text = fill(template, subgoal=subgoal.name, state=caption)
        return Request((("user", text),), max_tokens, probabilities=True)

    return (
        {(g.name, c): request(prompts.score, g, c) for g in subgoals for c in g.captions},
        {(g.name, c): request(prompts.done, g, c) for g in subgoals for c in g.conditions},
    )


def ask_captions(
    asker: Asker, prompts: Prompts, subgoals: Sequence[Subgoal], max_tokens: int
) -> Scoring:
    """Asks for the scores and done flags of `subgoals`. Mostly malformed scores are refused."""

    def ask_all(label: str, requests: dict[Question, Request]) -> dict[Question, Reply]:
        replies = asker.each(label, asker.ask, list(requests.values()))
        return dict(zip(requests, replies, strict=True))

    score_requests, done_requests = caption_requests(prompts, subgoals, max_tokens)
    scored = ask_all("scores", score_requests)
    scores = _answers(scored, read_score, {g.name: g.captions for g in subgoals})
    _refuse_mostly_malformed(scores)
    flagged = ask_all("done flags", done_requests)
    done = _answers(flagged, read_yes, {g.name: g.conditions for g in subgoals})
    sent = {
        "scores": distinct_parameters(scored.values()),
        "done": distinct_parameters(flagged.values()),
    }
    return Scoring(scores, done, sent, _remarks(list(scored.values())))


def distinct_parameters(replies: Iterable[Reply]) -> list[dict[str, Any]]:
    """Each set of parameters that the server accepted for any of `replies`, once."""
    distinct = {json.dumps(dict(reply.sent), sort_keys=True) for reply in replies if reply.sent}
    return [json.loads(parameters) for parameters in sorted(distinct)]


def _answers(
    replies: dict[Question, Reply],
    read: Callable[[Reply], float | None],
    captions: dict[str, tuple[str, ...]],
) -> Answers:
    def answer(name: str, caption: str) -> Answer:
        reply = replies[name, caption]
        value = None if (exact := read(reply)) is None else round(exact, 4)
        return Answer(caption=caption, value=value, reply=shortened(reply.text))

    by_subgoal = {name: [answer(name, c) for c in row] for name, row in captions.items()}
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
