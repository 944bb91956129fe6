"""MiniLM embeddings of the phrases that a policy is conditioned on."""

from collections.abc import Iterable

import numpy as np

from hybrid_envs.planning import Agenda
from hybrid_jax.authoring.recording import SHIPPED, Recording, read_embeddings
from hybrid_jax.errors import InputError

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def encode(phrases: Iterable[str]) -> dict[str, np.ndarray]:
    phrases = list(phrases)
    try:
        from sentence_transformers import SentenceTransformer  # brings PyTorch
    except ImportError:
        raise InputError(
            f"the subgoal {phrases[0]!r} has no stored embedding; install the `embeddings` extra"
        ) from None
    vectors = SentenceTransformer(MODEL, device="cpu").encode(phrases)
    return dict(zip(phrases, vectors.astype(np.float16), strict=True))


def with_embeddings(recording: Recording, agenda: Agenda) -> Recording:
    """The recording with every phrase embedded. Only phrases that are new need the model."""
    phrases = [phrase for subgoal in agenda.needed for phrase in subgoal.phrases.values()]
    phrases += [
        step for plan in recording.plans for step in plan.steps if step in recording.grounding
    ]
    known = read_embeddings(SHIPPED / "embeddings.npz") | recording.embeddings
    if new := sorted(set(phrases) - known.keys()):
        known |= encode(new)
    return recording.model_copy(
        update={"embeddings": {phrase: known[phrase] for phrase in phrases}}
    )


def principal_components(vectors: np.ndarray, size: int) -> np.ndarray:
    """The vectors' coordinates along their `size` main axes, each scaled to unit variance.

    A task has few phrases, so once `size` reaches their number a linear layer can compute from
    these exactly what it could from all 384 dimensions.
    """
    centred = vectors.astype(np.float64) - vectors.astype(np.float64).mean(axis=0)
    axes, strengths, _ = np.linalg.svd(centred, full_matrices=False)
    axes = axes[:, strengths > 1e-6][:, :size]
    # An axis's sign depends on the linear algebra library, and a run must open on any machine.
    signs = np.sign(np.cos(np.arange(len(axes))) @ axes)
    return (axes * signs * np.sqrt(len(axes))).astype(np.float32)
