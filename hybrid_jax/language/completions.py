"""What a chat server sends back, and the reply that is in it."""

import collections
import dataclasses
import math
import re
from collections.abc import Mapping, Sequence

import pydantic

from hybrid_jax.language.reasoning import shows_reasoning, without_reasoning


class Token(pydantic.BaseModel, from_attributes=True):
    """A generated token, with the likeliest alternatives at its place."""

    token: str
    logprob: float | None = None  # None where JSON cannot say minus infinity
    top_logprobs: list["Token"] | None = None


@dataclasses.dataclass(frozen=True)
class Completion:
    """One response, in terms that both kinds of server share."""

    text: str
    finish_reason: str | None
    token_count: int = 0
    tokens: Sequence[Token] = ()  # many servers list the reasoning's tokens too
    reasoned_apart: bool = False  # whether there was reasoning that is not part of `text`
    served_by: Mapping[str, str] = dataclasses.field(default_factory=dict)

    @property
    def cut_off(self) -> bool:
        return self.finish_reason == "length"

    @property
    def reasoned(self) -> bool:
        return self.reasoned_apart or shows_reasoning(self.text)

    @property
    def first_token(self) -> dict[str, float]:
        """The alternatives for the first token of the answer that is not space or markup."""
        position, start = 0, self._start_of_answer()
        for token in self.tokens if start is not None else ():
            position += len(token.token)
            if position > (start or 0) and re.search(r"[^\W_]", token.token):
                chances: dict[str, float] = collections.defaultdict(float)
                for option in token.top_logprobs or ():
                    if option.logprob is not None and not math.isnan(option.logprob):
                        # Different tokens can have the same text.
                        chances[option.token] += math.exp(min(option.logprob, 0))
                return {text: min(chance, 1.0) for text, chance in chances.items()}
        return {}

    def _start_of_answer(self) -> int | None:
        """Where the answer begins in the tokens' text, or None if they do not reach it."""
        if not self.reasoned:
            return 0
        answer = without_reasoning(self.text).strip()
        spelled = "".join(token.token for token in self.tokens)
        if not answer or answer not in spelled:
            return None
        before, _, after = spelled.rpartition(answer)
        # Only a tag may stand on either side, or else the match is inside the reasoning.
        if before.rstrip()[-1:] in ("", ">", "]") and after.lstrip()[:1] in ("", "<"):
            return None if shows_reasoning(after) else len(before)
        return None
