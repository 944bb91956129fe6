import os
import warnings

import jax
import pytest
from jax.experimental.compilation_cache.compilation_cache import reset_cache

from hybrid_jax.backend import cache

FOLDER, ENABLED = "jax_compilation_cache_dir", "jax_enable_compilation_cache"
SIZE, SECONDS = cache.OPTIONS


@pytest.fixture
def start(tmp_path, monkeypatch):
    """A function that puts JAX's cache as it is in a new process with these settings."""
    monkeypatch.setenv("HYBRID_JAX_CACHE", str(tmp_path))
    defaults = {FOLDER: None, ENABLED: True, SIZE: -1, SECONDS: 0.0}  # keeps quick programs too
    before = {name: jax.config.values[name] for name in defaults}

    def start(settings=None):
        for name, value in (defaults | (settings or {})).items():
            jax.config.update(name, value)
        reset_cache()
        cache.keep_compiled_programs()

    yield start
    start(before)


def compile_a_program(number=1):
    with warnings.catch_warnings(action="error"):
        assert jax.jit(lambda x: x + number)(1).item() == 1 + number


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_truncated_entry_is_replaced(start, tmp_path, share):
    start()
    compile_a_program()
    (entry,) = tmp_path.glob("programs/*-cache")
    size = entry.stat().st_size
    start()
    assert entry.exists()
    os.truncate(entry, int(share * size))
    start()
    compile_a_program()
    assert entry.stat().st_size > 0.9 * size


def test_the_cache_stays_within_its_limit(start, tmp_path):
    (tmp_path / "programs").mkdir()
    start()
    with (old := tmp_path / "programs/old-cache").open("wb") as file:
        file.truncate(cache.MOST_BYTES)  # takes no room on the disk
    compile_a_program()
    assert not old.exists() and len(list(tmp_path.glob("programs/*-cache"))) == 1


def test_a_folder_that_cannot_be_written_does_not_stop_a_run(start, tmp_path):
    (tmp_path / "programs").write_text("a file is in the way")
    with pytest.warns(UserWarning, match="set HYBRID_JAX_CACHE"):
        start()
    compile_a_program()


@pytest.mark.parametrize("own", [{ENABLED: False}, {FOLDER: ""}, {FOLDER: "theirs"}])
def test_a_callers_own_cache_is_left_alone(start, tmp_path, own):
    start(own)
    assert jax.config.values[FOLDER] == own.get(FOLDER) and jax.config.values[SIZE] == -1
    assert not any(tmp_path.iterdir())


def test_a_callers_own_limits_are_kept(start, monkeypatch):
    monkeypatch.setenv(SIZE.upper(), "-1")
    start({SECONDS: 5.0})
    assert (jax.config.values[SIZE], jax.config.values[SECONDS]) == (-1, 5.0)
