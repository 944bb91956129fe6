"""Who may import whom. Imports inside functions count too."""

import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CONCRETE = (
    "hybrid_envs.minigrid",
    "hybrid_envs.babyai",
    "hybrid_envs.adapters",
    "hybrid_envs.loading",
    "hybrid_envs.using",
)
SIMULATORS = ("minigrid", "navix", "gymnasium", "gymnax", "craftax")
FILES = {
    ".".join(path.relative_to(top.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for top in (ROOT / "hybrid_jax", ROOT / "envs/hybrid_envs")
    for path in top.rglob("*.py")
}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            full = [f"{node.module}.{alias.name}" for alias in node.names]
            yield from (name if name in FILES else node.module for name in full)


IMPORTS = {module: set(imports_of(path)) for module, path in FILES.items()}


def within(name, *packages):
    return any(name == package or name.startswith(f"{package}.") for package in packages)


def importers(inside, *packages):
    """The modules of the package `inside` that import from any of `packages`."""
    return {
        module
        for module, names in IMPORTS.items()
        if within(module, inside) and any(within(name, *packages) for name in names)
    }


def test_one_module_chooses_the_task():
    assert importers("hybrid_jax", *CONCRETE) == {"hybrid_jax.tasks"}
    assert importers("hybrid_jax", *SIMULATORS) == {"hybrid_jax.training.gymnax_env"}  # exports one


def test_the_protocols_know_no_simulator_and_the_simulator_no_adapter():
    knowing = importers("hybrid_envs", *CONCRETE, *SIMULATORS)
    assert {module for module in knowing if not within(module, *CONCRETE)} == set()
    assert not importers("hybrid_envs.minigrid", "hybrid_envs.adapters", "navix", "gymnax")
    assert not importers("hybrid_envs", "hybrid_jax")


def test_ppo_can_be_lifted_out():
    ours = {
        name for module in FILES if within(module, "hybrid_jax.ppo") for name in IMPORTS[module]
    }
    assert {name for name in ours & FILES.keys() if not within(name, "hybrid_jax.ppo")} == set()


def test_only_the_back_end_leans_on_internals():
    leaning = {
        module
        for module, path in FILES.items()
        if any(word in path.read_text() for word in ("jax._src", "jax.experimental", '"xla_'))
    }
    assert leaning and all(within(module, "hybrid_jax.backend") for module in leaning)


@pytest.mark.parametrize("depth", [2, None], ids=["packages", "modules"])
def test_there_is_no_import_cycle(depth):
    def unit(name):
        return ".".join(name.split(".")[:depth])

    graph = {}
    for module, names in IMPORTS.items():
        needed = {unit(name) for name in names if name in FILES} - {unit(module)}
        graph.setdefault(unit(module), set()).update(needed)
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) > 20


def test_report_and_verify_load_no_jax():
    code = "import sys, hybrid_jax; hybrid_jax.report, hybrid_jax.verify(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "hybrid_jax.analysis.reporting" in loaded and not {"jax", "matplotlib"} & {*loaded}
