import os
import random
import shutil

import jax.numpy as jnp
import numpy as np
import pytest

from hybrid_jax.errors import InputError
from hybrid_jax.storage.checkpoints import Checkpoints
from hybrid_jax.storage.trees import pack, unpack

TREE = {
    "weights": np.arange(6, dtype=np.float32).reshape(2, 3),
    "half": np.array([[0.5, 3]], jnp.bfloat16),
    "empty": np.zeros((2, 0), np.int8),
}


def saved(folder, *numbers):
    checkpoints = Checkpoints(folder)
    for updates in numbers:
        checkpoints.save(updates, pack(TREE))
    return checkpoints


@pytest.mark.parametrize(
    "name", ["run[1]", "a*b?", "a\\b", "x.__lock", "100% #1", "a\nb", os.fsdecode(b"caf\xe9")]
)
def test_any_folder_name_works(name, tmp_path):
    updates, arrays = saved(tmp_path / name / "checkpoints", 1, 2, 3).latest()
    assert updates == 3
    for key, array in unpack(arrays, TREE).items():
        np.testing.assert_array_equal(array, TREE[key], strict=True)


def test_any_flipped_bit_is_damage(tmp_path):
    checkpoints, rng = saved(tmp_path, 1, 2), random.Random(0)
    (file,) = (tmp_path / "2").iterdir()
    whole = file.read_bytes()
    for position in range(0, len(whole), 7):
        flipped = bytearray(whole)
        flipped[position] ^= 1 << rng.randrange(8)
        file.write_bytes(flipped)
        with pytest.warns(UserWarning, match="2 is damaged"):
            assert checkpoints.latest()[0] == 1


def test_losing_every_checkpoint_is_said_without_advice_to_delete(tmp_path):
    checkpoints = saved(tmp_path, 1)
    next((tmp_path / "1").iterdir()).unlink()
    with pytest.warns(UserWarning), pytest.raises(InputError, match="every checkpoint") as caught:
        checkpoints.latest()
    assert "delete" not in str(caught.value).replace(str(tmp_path), "")


@pytest.mark.parametrize("error", [ImportError, MemoryError, PermissionError])
def test_a_failure_to_read_is_not_called_damage(error, tmp_path, monkeypatch):
    def fail(*_, **__):
        raise error("the real cause")

    monkeypatch.setattr(np, "load", fail)
    with pytest.raises(error, match="the real cause"):
        saved(tmp_path, 1).latest()


def test_only_what_we_wrote_is_deleted(tmp_path):
    checkpoints = saved(tmp_path, 1)
    for name in ("best", "2024", "01", "²"):
        shutil.copytree(tmp_path / "1", tmp_path / name)
    (tmp_path / "3").mkdir()
    for name in ("notes.txt", "1/notes.txt", "3/notes.txt", "77"):
        (tmp_path / name).write_text("mine")
    theirs = {path for path in tmp_path.rglob("*") if path.is_file()} - set(
        tmp_path.glob("1/*.npz")
    )
    saved(tmp_path, 2, 3, 4, 5, 6)
    assert all(path.exists() for path in theirs)
    assert checkpoints.newest_first() == [6, 5] and checkpoints.latest()[0] == 6
