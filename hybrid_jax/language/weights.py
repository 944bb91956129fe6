"""Noticing other weights behind the same name, by asking a few cached questions again."""

from collections.abc import Sequence

from hybrid_jax.language.llm import Reply
from hybrid_jax.language.replies import answer_of

PROBES = 4  # cached questions that are asked again
TOLERANCE = 0.05  # in a probability; batching and caching on a server move them a little
COMPARED_CHARACTERS = 40  # later in a long reply, such noise can change the words


def spread[T](items: Sequence[T], count: int = PROBES) -> list[T]:
    """Up to `count` items, from the first to the last at even gaps."""
    if len(items) <= count:
        return list(items)
    return [items[i * (len(items) - 1) // (count - 1)] for i in range(count)]


def same_weights(old: Reply, new: Reply) -> bool:
    """Whether two replies to one question could have come from the same model."""

    def differ_in(name: str) -> bool:
        return name in old.served_by and old.served_by[name] != new.served_by.get(name)

    if differ_in("model") or bool(old.first_token) != bool(new.first_token):
        return False
    if old.first_token:
        tokens = {*old.first_token, *new.first_token}
        gaps = (abs(old.first_token.get(t, 0) - new.first_token.get(t, 0)) for t in tokens)
        return max(gaps) <= TOLERANCE
    if answer_of(old)[:COMPARED_CHARACTERS] == answer_of(new)[:COMPARED_CHARACTERS]:
        return True
    # A model that takes no temperature draws its words, so other words alone prove nothing.
    return "temperature" not in new.sent and bool(old.sent) and not differ_in("fingerprint")
