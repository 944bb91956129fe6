"""Drawing episodes on several cores, and keeping them."""

import numpy as np
import pytest

from hybrid_envs.babyai import pools, reading
from hybrid_envs.loading import find
from levels import level

NAME, SEEDS = "BabyAI-GoToObjS4-v0", [range(2 * pools.BLOCK + 3), range(10**9, 10**9 + 2)]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HYBRID_JAX_CACHE", str(tmp_path))
    return tmp_path


def drawn():
    return pools.pool(level("GoToObjS4-v0"), NAME, SEEDS)


def test_other_processes_draw_the_episodes_of_the_same_seeds(folder, monkeypatch):
    monkeypatch.setattr(pools, "WORTH_SHARING", 0)
    np.testing.assert_equal(drawn(), reading.draw(level("GoToObjS4-v0"), [*SEEDS[0], *SEEDS[1]]))


def test_whole_blocks_are_drawn_once_and_a_damaged_one_again(folder, monkeypatch):
    first, asked, draw = drawn(), [], reading.draw
    monkeypatch.setattr(reading, "draw", lambda env, seeds: asked.append(seeds) or draw(env, seeds))
    path = next(folder.rglob("256.npz"))
    content = path.read_bytes()
    path.write_bytes(content[:200] + bytes(8) + content[208:])
    np.testing.assert_equal(drawn(), first)
    assert asked == [range(256, 512), range(512, 515), SEEDS[1]]
    assert path.read_bytes() != content[:200] + bytes(8) + content[208:]


def test_a_level_with_options_of_its_own_is_not_kept(folder):
    env = level("GoToLocalS5N2-v0")
    env.num_dists = 3
    assert find(env).load(pools.BLOCK, 0, "full").starts.what.shape == (pools.BLOCK, 3)
    assert not list(folder.rglob("*.npz"))


def test_a_cache_that_cannot_be_written_stops_nothing(folder):
    (folder / "episodes").touch()
    with pytest.warns(UserWarning, match="episodes are not kept"):
        assert len(drawn()["what"]) == sum(map(len, SEEDS))
