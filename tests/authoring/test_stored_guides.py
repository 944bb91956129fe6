"""Opening guides: those of version 0.1.0, those that people saved again, and damaged ones."""

import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest

import hybrid_jax
from hybrid_jax.authoring.controls import with_plans, with_scores
from hybrid_jax.authoring.embeddings import with_embeddings
from hybrid_jax.authoring.recording import load_recording
from hybrid_jax.authoring.tables import build_guide
from hybrid_jax.errors import InputError
from hybrid_jax.tasks import agenda_for
from support import TINY

RELEASED = Path(__file__).parents[1] / "fixtures/guide-0.1.0"
AGENDA = agenda_for(TINY["env"], None)


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(RELEASED, tmp_path / "guide")


def tables(folder, control="guide"):
    recording = load_recording(folder)
    recording.check_covers(AGENDA)
    recording = with_scores(with_plans(recording, AGENDA, control, 0), control, 0)
    return build_guide(with_embeddings(recording, AGENDA), AGENDA, 30, True, 16)


def test_a_released_guide_gives_the_released_tables():
    guide, released = tables(RELEASED), dict(np.load(f"{RELEASED}-tables.npz"))
    released["phrases"] = released["phrases"][:, :94]  # no thing has either of the last two codes
    assert len(released) == 9
    for name, expected in released.items():
        np.testing.assert_allclose(getattr(guide, name), expected, atol=1e-5, err_msg=name)


def test_a_released_guide_trains():
    summary = hybrid_jax.train(**TINY, guide=RELEASED, quiet=True).summary
    assert summary["guide"]["llm"] == "smollm2-135m" and summary["advances_per_episode"] > 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_guide_saved_on_windows(folder, encoding):
    text = (folder / "guide.json").read_text()
    (folder / "guide.json").write_text(text, encoding, newline="\r\n")
    assert load_recording(folder).to_json() == load_recording(RELEASED).to_json()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda guide: guide.update(format=2), "upgrade hybrid-jax"),
        (lambda guide: guide.update(family="x" * 2**25), "over the limit of 32 MB"),
        (lambda guide: guide["plans"].append(guide["plans"][0]), "has 2 periodic plans"),
        (lambda guide: guide["plans"][0].update(steps=["go to the goal"] * 501), "at most 500"),
        (lambda guide: guide["scores"]["by_subgoal"].update(dance=[]), "no subgoal here"),
    ],
)
def test_a_bad_guide_is_named(folder, change, message):
    guide = json.loads((folder / "guide.json").read_text())
    change(guide)
    (folder / "guide.json").write_text(json.dumps(guide))
    with pytest.raises(InputError, match=message):
        tables(folder)


@pytest.mark.parametrize(
    ("phrases", "vectors", "message"),
    [
        (["a"], lambda: np.zeros((1, 2**27 + 1), np.int8), "over the limit"),
        (["a"] * 2001, lambda: np.zeros((2001, 1)), "over the limit"),
        (["a"], lambda: np.zeros((2, 3)), r"shape \(2, 3\)"),
        (["a"], lambda: np.full((1, 3), np.inf), "infinite"),
        ([1], lambda: np.zeros((1, 3)), "no list of phrases"),
        (["a"], lambda: np.array([[None]]), "damaged"),  # it would have to be unpickled
    ],
)
def test_bad_embeddings_are_named(folder, phrases, vectors, message):
    np.savez_compressed(folder / "embeddings.npz", phrases=phrases, vectors=vectors())
    with pytest.raises(InputError, match=f"embeddings.npz .*{message}"):
        load_recording(folder)


def opens(folder, control="guide"):
    try:
        guide = tables(folder, control)
    except InputError as error:
        assert str(error).isprintable() and len(str(error)) < 1000
        return False
    assert (
        np.isfinite(guide.embeddings).all() and 0 <= guide.scores.min() <= guide.scores.max() <= 1
    )
    assert "".join(map(str, load_recording(folder).sources.values())).isprintable()
    return True


@pytest.mark.parametrize("name", ["guide.json", "embeddings.npz"])
def test_mangled_bytes_give_a_guide_or_our_error(folder, name):
    rng, whole, outcomes = random.Random(0), (folder / name).read_bytes(), set()
    for _ in range(150):
        at = rng.choice([rng.randrange(len(whole)), rng.randrange(200), -rng.randrange(2, 200)])
        piece = rng.choice([b"", b"a", b"9", rng.randbytes(1), b"[" * 3000])
        (folder / name).write_bytes(whole[:at] + piece + whole[at + 1 :] * (rng.random() > 0.1))
        outcomes.add(opens(folder))
    assert outcomes == {True, False}


def test_mangled_values_give_a_guide_or_our_error(folder):
    rng, whole, outcomes = random.Random(0), json.loads((folder / "guide.json").read_text()), set()
    odd = [
        None,
        [],
        {},
        "",
        "\x1b[2J",
        "\ud800",
        -1,
        0,
        1e400,
        float("nan"),
        "x" * 5000,
        {"\n": []},
    ]

    def mangled(value):
        """`value` with one part of it replaced, dropped or doubled."""
        if not (isinstance(value, dict | list) and value) or rng.random() < 0.1:
            return rng.choice(odd)
        if isinstance(value, dict):
            name = rng.choice(list(value))
            return value | {rng.choice([name] * 9 + ["\x1b"]): mangled(value[name])}
        at = rng.randrange(len(value))
        middle = rng.choice([[mangled(value[at])]] * 4 + [[], [value[at]] * 2])
        return [*value[:at], *middle, *value[at + 1 :]]

    for _ in range(400):
        (folder / "guide.json").write_text(json.dumps(mangled(whole)))
        outcomes.add(opens(folder, rng.choice(["guide", "reversed", "random"])))
    assert outcomes == {True, False}


def test_opening_is_linear(folder):
    """Work in proportion to the square of this many plans would take hours."""
    guide = json.loads((folder / "guide.json").read_text())
    plan = guide["plans"][0] | {"attempts": []}
    guide["plans"] += [plan | {"state": f"{n}"} for n in range(100_000)]
    (folder / "guide.json").write_text(json.dumps(guide))
    assert np.array_equal(tables(folder).plans, tables(RELEASED).plans)
