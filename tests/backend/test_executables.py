"""Programs that a command keeps, and when it may use them again."""

import sys
import types

import jax
import numpy as np
import pytest
from flax import struct

from hybrid_jax import process
from hybrid_jax.backend.executables import Executables


class Scaled(struct.PyTreeNode):
    values: np.ndarray
    factor: int = struct.field(pytree_node=False)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a program as a new command would. Gives its result, and whether it was kept."""
    monkeypatch.setenv("HYBRID_JAX_CACHE", str(tmp_path))
    monkeypatch.setattr(process, "is_a_bare_command", True)

    def run(factor=2, size=3, task="task"):
        kept, arguments = (
            Executables(task, jax.devices()[:1]),
            (Scaled(np.ones(size, "f"), factor),),
        )
        key = kept.key("scale", arguments, {})
        loaded = kept.load(key, arguments)
        lowered = jax.jit(lambda x: {"sum": (x.factor * x.values).sum()}).lower(*arguments)
        return (loaded or kept.compile(key, lowered, {}))(*arguments)["sum"].item(), bool(loaded)

    run(factor=0)  # which may import modules
    return run


def test_only_the_same_program_is_used_again(run):
    assert [run(), run()] == [(6, False), (6, True)]
    assert [run(factor=3), run(size=4), run(task="other")] == [(9, False), (8, False), (6, False)]
    with jax.default_matmul_precision("highest"):
        assert run() == (6, False)


def test_an_edited_module_is_noticed(run, tmp_path, monkeypatch):
    (source := tmp_path / "rules.py").write_text("")
    module = types.ModuleType("rules")
    module.__file__ = str(source)
    monkeypatch.setitem(sys.modules, "rules", module)
    run()
    source.write_text("edited = True")
    assert run() == (6, False)


def test_a_damaged_program_is_replaced(run, tmp_path):
    run()
    for path in tmp_path.glob("commands/*-cache"):
        path.write_bytes(path.read_bytes()[:-9])
    assert [run(), run()] == [(6, False), (6, True)]


def test_python_keeps_none_as_it_may_have_replaced_any_function(run, monkeypatch):
    monkeypatch.setattr(process, "is_a_bare_command", False)
    assert [run(), run()] == [(6, False), (6, False)]
