import sys

import numpy as np
import pytest

import hybrid_envs
from hybrid_jax.authoring import embeddings
from hybrid_jax.authoring.controls import scripted
from hybrid_jax.authoring.embeddings import principal_components, with_embeddings
from hybrid_jax.authoring.recording import MINILM, load_recording
from hybrid_jax.authoring.tables import build_guide
from hybrid_jax.errors import InputError

AGENDA = hybrid_envs.Checklist(
    "tidy", {f"fold shirt {n}": lambda _: None for n in range(5)}, 4
).agenda()
RECORDING = scripted(AGENDA)


@pytest.fixture(autouse=True)
def _no_pytorch(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)


def test_principal_components_lose_nothing_that_a_linear_layer_could_use():
    vectors = np.random.default_rng(0).normal(size=(7, 384))
    reduced = np.column_stack([principal_components(vectors, 16), np.ones(7)])
    assert reduced @ np.linalg.lstsq(reduced, vectors)[0] == pytest.approx(vectors, abs=1e-5)


def test_enough_components_are_a_rotation_of_one_hot_codes():
    worded = principal_components(np.random.default_rng(0).normal(size=(7, 384)), 6)
    one_hot = principal_components(np.eye(7), 6)
    assert worded @ worded.T == pytest.approx(one_hot @ one_hot.T, abs=1e-5)


def test_axes_of_equal_strength_do_not_depend_on_how_they_were_found():
    turned = np.linalg.qr(np.random.default_rng(0).normal(size=(7, 7)))[0]
    expected = principal_components(np.eye(7), 16)
    assert principal_components(turned, 16) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("size", "width"), [(0, 0), (4, 4), (16, 4)])
def test_new_words_need_no_model_where_their_meaning_is_not_read(size, width):
    recording = with_embeddings(RECORDING, AGENDA, size=size)
    assert recording.embedder == "one-hot"
    assert build_guide(recording, AGENDA, 4, False, size).embeddings.shape == (5, width)


def test_otherwise_they_need_one_even_if_the_guide_has_one_hot_vectors(monkeypatch):
    recording = with_embeddings(RECORDING, AGENDA)
    with pytest.raises(InputError, match="install the `embeddings` extra, pass `embedder=`"):
        with_embeddings(recording, AGENDA, size=3)
    monkeypatch.setattr(embeddings, "minilm", lambda texts: np.ones((len(texts), 384)))
    assert with_embeddings(recording, AGENDA, size=3).embedder == MINILM


def last_digit(texts):
    return [[int(text[-1]), 1] for text in texts]


def test_a_users_embedder_is_used_named_and_stored(tmp_path):
    with_embeddings(RECORDING, AGENDA, last_digit, size=1).save(tmp_path)
    recording = with_embeddings(load_recording(tmp_path), AGENDA, size=1)
    assert recording.embedder == "function last_digit"
    shown = build_guide(recording, AGENDA, 4, False, 1).embeddings[:, 0]
    assert np.abs(shown) == pytest.approx(np.abs(np.arange(5) - 2) / np.sqrt(2), abs=1e-6)


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (np.ones((4, 3)), r"shape \(4, 3\), where 5 phrases need"),
        (np.ones(5), r"shape \(5,\)"),
        (None, r"shape \(\)"),
        ([[1], [1, 2], [1], [1], [1]], "a row for each text"),
        ([["a"]] * 5, "numbers are needed"),
        (np.full((5, 3), np.nan), "NaN"),
    ],
)
def test_what_an_embedder_returns_is_checked(result, message):
    with pytest.raises(InputError, match=message):
        with_embeddings(RECORDING, AGENDA, lambda texts: result)
