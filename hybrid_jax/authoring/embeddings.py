"""Embeddings of the phrases that a policy is conditioned on.

The policy reads `size` principal components of the embeddings, each scaled to unit variance. For
n phrases and `size >= n - 1`, these are one-hot codes turned by a rotation, whatever the phrases
mean. So a language model for embeddings is needed only when 0 < size < n - 1.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hybrid_envs.planning import Agenda
from hybrid_jax.authoring.formats import MAX_PHRASES, problem_with_vectors, read_embeddings
from hybrid_jax.authoring.recording import MINILM, SHIPPED, Recording
from hybrid_jax.errors import InputError, one_line

type Embedder = Callable[[list[str]], ArrayLike]  # texts -> an array with a row for each

ONE_HOT = "one-hot"


def meaning_matters(phrase_count: int, size: int) -> bool:
    """Whether `size` components of so many phrases depend on what the phrases mean."""
    return 0 < size < phrase_count - 1


@functools.cache
def load_minilm() -> Any:
    """The default model for new phrases. Raises `InputError` if it is not to be had."""
    other_ways = "pass `embedder=`, or set embedding_size to 0 or to 384"
    try:
        from sentence_transformers import SentenceTransformer  # brings PyTorch
    except ImportError:
        raise InputError(
            "subgoals in new words need embeddings, as there are more of them than embedding_size "
            f"tells apart; install the `embeddings` extra, {other_ways}"
        ) from None
    try:
        return SentenceTransformer(MINILM, device="cpu")
    except OSError as error:
        raise InputError(
            f"{MINILM} could not be loaded ({one_line(error, 200)}); {other_ways}"
        ) from None


def minilm(phrases: list[str]) -> np.ndarray:
    """MiniLM's embeddings, in the precision of the shipped ones."""
    return load_minilm().encode(phrases).astype(np.float16)


def shipped_embeddings() -> dict[str, np.ndarray]:
    """MiniLM's embeddings of the phrases of our own tasks."""
    return read_embeddings(SHIPPED / "embeddings.npz")


def embed(embedder: Embedder, phrases: list[str]) -> dict[str, np.ndarray]:
    """What a user's function makes of the phrases, once it is checked."""
    if not callable(embedder):
        raise InputError("embedder must be a function from a list of texts to an array")
    result = embedder(list(phrases))
    try:
        vectors = np.asarray(result)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"the embedder must return an array with a row for each text ({one_line(error, 200)})"
        ) from None
    if problem := problem_with_vectors(vectors, len(phrases)):
        raise InputError(f"the embedder returned {problem}")
    return dict(zip(phrases, vectors.astype(np.float32), strict=True))


def with_embeddings(
    recording: Recording, agenda: Agenda, embedder: Embedder | None = None, size: int = 16
) -> Recording:
    """The recording with a vector for every phrase, and with the name of what made them.

    Stored vectors are used where there are any for all phrases. Otherwise the phrases get one-hot
    vectors if their meaning would not reach the policy, and MiniLM's if it would.

    Args:
        recording: a guide, with or without embeddings.
        agenda: the task's subgoals.
        embedder: a function from a list of texts to an array with a row for each. If given, it
            embeds every phrase.
        size: the `embedding_size` setting.

    Example:
        with_embeddings(recording, agenda, lambda texts: [[len(text)] for text in texts])
    """
    phrases = recording.phrases(agenda)
    if len(phrases) > MAX_PHRASES:
        raise InputError(f"a guide may have {MAX_PHRASES} phrases, and this has {len(phrases)}")

    def made_by(name: str, vectors: dict[str, np.ndarray]) -> Recording:
        embeddings = {phrase: vectors[phrase] for phrase in phrases}
        return recording.model_copy(update={"embedder": name, "embeddings": embeddings})

    if embedder is not None:
        name = getattr(embedder, "__qualname__", type(embedder).__qualname__)
        return made_by(f"function {name}", embed(embedder, phrases))
    if recording.embedder != ONE_HOT and set(phrases) <= recording.embeddings.keys():
        return made_by(recording.embedder, recording.embeddings)
    known = shipped_embeddings()
    if recording.embedder == MINILM:
        width = len(next(iter(known.values())))
        known |= {phrase: v for phrase, v in recording.embeddings.items() if len(v) == width}
    elif recording.embedder != ONE_HOT:
        raise InputError(
            f"this guide lacks some embeddings of its {one_line(recording.embedder, 80)}; "
            "pass `embedder=` again"
        )
    if new := sorted(set(phrases) - known.keys()):
        if not meaning_matters(len(phrases), size):
            return made_by(ONE_HOT, one_hot(phrases))
        known |= dict(zip(new, minilm(new), strict=True))
    return made_by(MINILM, known)


def one_hot(phrases: list[str]) -> dict[str, np.ndarray]:
    return dict(zip(sorted(phrases), np.eye(len(phrases), dtype=np.float16), strict=True))


def principal_components(vectors: np.ndarray, size: int) -> np.ndarray:
    """The vectors' coordinates along their `size` main axes, each scaled to unit variance.

    A task has few phrases, so once `size` reaches their number a linear layer can compute from
    these exactly what it could from all of the vectors' dimensions.
    """
    vectors = vectors.astype(np.float64)
    axes, strengths, _ = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)
    kept = strengths > 1e-6 * min(1, np.abs(vectors).max())
    axes, strengths, rows = axes[:, kept], strengths[kept], np.arange(len(vectors))
    # A run must open on any machine, but linear algebra libraries differ in each axis's sign, and
    # in how they turn axes of equal strength, such as those of one-hot vectors. So we fix both.
    weaker = 1 + np.flatnonzero(strengths[1:] < strengths[:-1] * (1 - 1e-9))
    for equal in np.split(np.arange(len(strengths)), weaker):
        if len(equal) > 1:
            tied = axes[:, equal]
            axes[:, equal] = tied @ np.linalg.eigh(tied.T @ (np.sqrt(rows)[:, None] * tied))[1]
    axes = axes[:, :size]
    return (axes * np.sign(np.cos(rows) @ axes) * np.sqrt(len(axes))).astype(np.float32)
