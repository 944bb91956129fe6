import random

import pytest

from hybrid_jax.config import Config
from hybrid_jax.errors import InputError, one_line, unknown
from hybrid_jax.files import MOST_YAML_BYTES, read_yaml

CLEAN = """\
# Ein Versuch für später
env: MiniGrid-DoorKey-5x5-v0
label: "café"
steps: 2e4
hidden: [32, 32]
anneal: off
sweep:
  scale: &values [0.5, 1]
  entropy: *values
"""
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(17))
PIECES = [
    *(bytes([byte]) for byte in b"[]{}:,-?&*!|>'\"%#\\\t\n\r \0\x1b\xff"),
    *(b"*values", b"---\n", b"nan", b"1e999", b"9" * 5000, b"{a: b}", b"[[1]]", b"[" * 2000),
]


def load(tmp_path, content):
    path = tmp_path / "config.yaml"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return Config.load(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_gives_the_same_settings(tmp_path, encoding):
    config = load(tmp_path, CLEAN.replace("\n", "\r\n").encode(encoding))
    assert config == load(tmp_path, CLEAN)
    assert (config.label, tuple(config.sweep["entropy"])) == ("café", (0.5, 1))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (ALIASES, "aliases expand"),
        (ALIASES + "? *a17\n: x\n", "a key must be a name"),
        (f"a: &a {'x' * 1000}\nb: [{'*a,' * 1000}]", "aliases expand"),
        ("a: &a [*a]", "recursive"),
        ("a: " + "[" * 2000, "nested deeper"),
        ("- " * 100_000, "nested deeper"),
        ("#" * (MOST_YAML_BYTES + 1), "larger than the limit"),
        (CLEAN.encode("latin-1"), "save it as UTF-8"),
        ("seeds: 2".encode("utf-16-le"), "save it as UTF-8"),
        ('label: "\\UFFFFFFFF"', "config.yaml"),
        ("seeds: 1\nseeds: 2", "line 2: 'seeds' is set twice"),
        ("seeds: 1\n\tsteps: 2", "line 2"),
        ("", "key: value"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_bad_file_gets_one_short_line(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause) as caught:
        load(tmp_path, content)
    assert str(caught.value).isprintable() and len(str(caught.value)) < 300


def test_what_is_no_small_file_is_refused(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(2**40)  # takes no room on the disk, and could never be read whole
    for name, cause in (("huge", "larger"), (".", "directory"), ("absent", "No such file")):
        with pytest.raises(InputError, match=cause):
            read_yaml(tmp_path / name)


def test_a_mangled_config_gives_settings_or_our_own_error(tmp_path):
    rng, loaded = random.Random(0), 0
    for _ in range(600):
        content = bytearray(CLEAN.encode())
        for _ in range(rng.randint(1, 3)):
            start = rng.randrange(len(content))
            content[start : start + rng.choice([0, 0, 1, 8])] = rng.choice([b"", *PIECES])
        try:
            loaded += isinstance(load(tmp_path, content), Config)
        except InputError as error:
            assert "config.yaml" in str(error)
    assert 0 < loaded < 600


def test_one_line_escapes_what_does_not_print_and_keeps_both_ends():
    assert one_line("γ é\n\x1b[2J\x9b\u202e\udc80") == r"γ é\n\x1b[2J\x9b\u202e\udc80"
    shown = one_line("cause " + "\0" * 10**7 + " fix")
    assert len(shown) <= 1000 and shown.startswith("cause ") and shown.endswith(" fix")


def test_an_unknown_name_of_any_size_gets_a_short_message():
    nested = ["x"]
    for _ in range(100):
        nested = [nested, nested]
    for name in ("seed" * 10**7, nested):
        assert len(str(unknown("setting", name, ["seeds"]))) < 150
    assert "did you mean 'seeds'?" in str(unknown("setting", "sseds", ["steps", "seeds"]))


@pytest.mark.parametrize("text", ["seeds:\xa02", "seeds:\xa02\nseed: 1", "seed: 1\nseeds:\xa02"])
def test_a_non_breaking_space_after_a_key_is_named(text, tmp_path):
    with pytest.raises(InputError, match="line [12] has a non-breaking"):
        load(tmp_path, text.encode())
