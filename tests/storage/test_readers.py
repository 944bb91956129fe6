"""The readers of metrics.csv, run.json and summary.json."""

import json
import random
import re
import shutil
from pathlib import Path

import pytest

from hybrid_jax.errors import InputError
from hybrid_jax.storage.folder import RunFolder
from hybrid_jax.storage.metrics import MetricsFile, read_rows

STORED = Path(__file__).parents[1] / "fixtures" / "runs-format-1" / "swept"
METRICS = (STORED / "metrics.csv").read_text()
ROWS = read_rows(STORED / "metrics.csv")
LINES = METRICS.splitlines(keepends=True)


@pytest.fixture
def folder(tmp_path):
    return RunFolder(shutil.copytree(STORED, tmp_path / "run"))


def read(folder, text):
    folder.metrics.write_bytes(text.encode())
    return read_rows(folder.metrics)


SAVED_AS = {
    "bom and crlf": "\ufeff" + METRICS.replace("\n", "\r\n"),
    "old mac": METRICS.replace("\n", "\r"),
    "semicolons and decimal commas": METRICS.replace(",", ";").replace(".", ","),
    "tabs": METRICS.replace(",", "\t"),
    "a header in words": LINES[0].replace("_", " ").title() + "".join(LINES[1:]),
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', METRICS),
    "empty rows and columns": METRICS.replace("\n", ",,\n\n") + ",,,\n",
    "counts with decimals": METRICS.replace("\n512,", "\n512.0,"),
    "no last line break": METRICS.rstrip(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_metrics_saved_by_a_spreadsheet_read_the_same(form, folder):
    rows = read(folder, SAVED_AS[form])
    assert rows == ROWS and len(rows) == 32
    assert (rows[-1]["step"], rows[-1]["eval_return"], rows[0]["success"]) == (4096, 0.09705, None)


def test_a_file_cut_anywhere_gives_only_true_rows(folder):
    for length in [*range(0, len(METRICS), 37), *range(len(METRICS) - 20, len(METRICS) - 1)]:
        assert read(folder, METRICS[:length]) == ROWS[: max(0, METRICS[:length].count("\n") - 1)]


@pytest.mark.parametrize(
    "text, message",
    [
        ("My run\n" + METRICS, "line 1: the header must come first"),
        (METRICS.replace("\n1024,", "\n1.024,"), "line 6: 'step' is '1.024'"),
        (METRICS.replace("1.9459", "\x1b[2J", 1), r"line 2: 'policy_entropy' is '\\x1b\[2J'"),
        ("".join(LINES[:6] + LINES[7:]), "missing, repeated or out of order near step 1024"),
        ("".join(LINES[:1] + LINES[:0:-1]), "out of order"),
        ("".join(LINES + LINES[-1:]), "repeated"),
    ],
    ids=range(6),
)
def test_mangled_metrics_are_refused_with_their_place(text, message, folder):
    with pytest.raises(InputError, match=message):
        read(folder, text)


def test_new_metrics_join_the_columns_of_a_resumed_run(tmp_path):
    old, new = {"step": 1, "seed": 0, "episodes": 1, "a": 1.0}, {"step": 2, "b": 2.0}
    log = MetricsFile(tmp_path / "metrics.csv", [old], step=1, tensorboard=False)
    log.append([{"seed": 0}], [new | {"seed": 0, "episodes": 1}])
    assert read_rows(log.path) == [old | {"b": None}, old | new | {"a": None}]


def test_json_files_may_have_a_bom_and_crlf(folder):
    clean = folder.config, folder.summary
    for path in folder.path.glob("*.json"):
        path.write_text(path.read_text(), "utf-8-sig", newline="\r\n")
    assert (folder.config, folder.summary) == clean


@pytest.mark.parametrize(
    "text, message",
    [("[]", "is damaged"), ('{"format": 3}', "upgrade"), ("[" * 10**6, "damaged")],
    ids=range(3),
)
def test_what_is_not_a_record_is_refused(text, message, folder):
    (folder.path / "run.json").write_text(text)
    with pytest.raises(InputError, match=message):
        _ = folder.record


JUNK = [None, [], {}, "", "\x1b\n", -1, 1e999, 10**400, True, [[]], {"a": None}, [None], 0.5]


def with_junk(value, rng):
    """`value`, with one part at any depth replaced or dropped."""
    if not isinstance(value, dict | list) or not value or rng.random() < 0.1:
        return rng.choice(JUNK)
    value = value.copy()
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = with_junk(value[key], rng)
    if rng.random() < 0.1:
        del value[key]
    return value


def mangled(content, rng):
    at = rng.randrange(len(content))
    scrap = rng.choice([b"", b'"', b"\0", b",", b"\n", b"\xff", b"9" * 5000, rng.randbytes(3)])
    return content[:at] + scrap + content[at + rng.choice([0, 1, 30]) :]


@pytest.mark.parametrize("name", ["metrics.csv", "run.json", "migrated run.json", "summary.json"])
def test_a_mangled_file_gives_a_value_or_one_line_of_ours(name, folder):
    if name.startswith("migrated"):
        folder.rewrite_record(label=None)
    path, rng, refused = folder.path / name.split()[-1], random.Random(0), 0
    clean = path.read_bytes()
    for _ in range(300):
        if name.endswith("json") and rng.random() < 0.6:
            path.write_text(json.dumps(with_junk(json.loads(clean), rng)))
        else:
            path.write_bytes(mangled(clean, rng))
        try:
            _ = folder.config, folder.task, folder.summary, read_rows(folder.metrics)
        except InputError as error:
            assert str(error).isprintable()
            refused += 1
    assert 50 < refused < 300


def test_large_files_take_linear_time(folder):
    """Quadratic work on any of these would not finish."""
    count = 100_000
    assert len(read(folder, "step,seed,episodes\n" + "1,0,0\n" * count)) == count
    header = "step,seed,episodes," + ",".join(f"c{i}" for i in range(count))
    assert read(folder, header + "\n" * count) == []
    with pytest.raises(InputError):
        read(folder, LINES[0] + '"' + "9" * 100 * count + "\n")
    summary = folder.summary | {"lanes": [{"seed": 0}] * count}
    (folder.path / "summary.json").write_text(json.dumps(summary))
    with pytest.raises(InputError, match="one value for each lane"):
        _ = folder.summary
