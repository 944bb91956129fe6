"""Which of our parameters a server takes. It is learned from the server's refusals."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Any

TOP_TOKENS = 20  # the most that any server gives
FEW_TOP_TOKENS = 5  # what Azure gives

# The words by which a refusal names each parameter that we can do without. Where it names
# several, the one that matters least is given up first.
_NAMED_BY = {
    "seed": r"seed\b",
    "logprobs": r"log_?probs\b|log probabilities",
    "max_tokens": r"max_tokens\b",
    "think": r"\bthink",
    "response_format": r"response_format|schema|structured output|json mode|grammar",
    "format": r"\bformat\b|schema|structured output|grammar",
    "temperature": r"temperature",
}


@dataclasses.dataclass(frozen=True)
class Dialect:
    """How a server differs from one that takes everything."""

    refused: frozenset[str] = frozenset()
    top_tokens: int = TOP_TOKENS

    def apply(self, wanted: Mapping[str, Any]) -> dict[str, Any]:
        """The parameters to send in place of `wanted`."""
        sent = {name: value for name, value in wanted.items() if name not in self.refused}
        if "logprobs" in sent:
            sent["top_logprobs"] = self.top_tokens
        if "max_tokens" in wanted and "max_tokens" in self.refused:
            sent["max_completion_tokens"] = wanted["max_tokens"]
        return sent

    def after_refusal(self, reason: str, sent: Mapping[str, Any]) -> "Dialect | None":
        """The dialect to try next, or None if the refusal names nothing that can change."""
        reason = reason.lower()
        named = (name for name, words in _NAMED_BY.items() if re.search(words, reason))
        name = next((name for name in named if name in sent), None)
        if name == "logprobs":
            limits = [int(n) for n in re.findall(r"(?<![\w.-])\d\d?(?![\w-]|\.\d)", reason)]
            limits = limits or [FEW_TOP_TOKENS] * ("top_logprobs" in reason)
            if fewer := [limit for limit in limits if 1 < limit < self.top_tokens]:
                return dataclasses.replace(self, top_tokens=max(fewer))
        return dataclasses.replace(self, refused=self.refused | {name}) if name else None
