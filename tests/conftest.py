import contextlib
import gc
import os
import tempfile
from pathlib import Path

import pytest

# One cache for the whole test run, apart from the user's, shared by workers and subprocesses.
if "PYTEST_XDIST_WORKER" not in os.environ:
    _cache = tempfile.TemporaryDirectory(prefix="hybrid-jax-tests-")
    os.environ["HYBRID_JAX_CACHE"] = _cache.name
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    os.environ["JAX_NUM_CPU_DEVICES"] = "2"


gc.set_threshold(100_000)


def pytest_addoption(parser):
    parser.addoption("--all-ids", action="store_true", help="test every task, not only a few")
    parser.addoption("--slow", action="store_true", help="also run the tests in slow_tests.txt")
    parser.addoption(
        "--as-shipped", action="store_true", help="compile every program as users' runs do"
    )


# These tests, by the start of their ids, reach every part that depends on JAX's version.
CORE = (
    "tests/backend/",
    "tests/envs/test_rules.py",
    "tests/envs/test_navix_task.py::test_drop",
    "tests/guidance/test_shaping.py",
    "tests/ppo/test_kernels.py::test_a_rollout_is_the_same_in_a_kernel[MiniGrid-Key",
    "tests/ppo/test_kernels.py::test_inputs",
    "tests/ppo/test_policies.py::test_a_mask",
    "tests/ppo/test_probes.py",
    "tests/storage/test_format1.py",
    "tests/training/test_training.py::test_make_train",
    "tests/training/test_repairing.py::test_experience",
    "tests/storage/test_resuming.py::test_sigkill",
    "tests/training/test_sharding.py::test_a_seed_on_two_devices",
    "tests/training/test_sharding.py::test_each_seed_gets_the_result_that_it_gets_alone[2]",
)


# Most tests compile a program and then run it for a moment. These run long enough to be optimised.
OPTIMISED = (
    "tests/analysis/test_using_a_run.py::test_evaluate_repeats",
    "tests/ppo/test_kernels.py::test_a_rollout_is_the_same_in_a_kernel[MiniGrid-Key",
    "tests/test_docs.py",
    "tests/training/test_remembering.py::test_a_resume",
    "tests/training/test_repairing.py::test_a_guide_that_leads",
    "tests/training/test_training.py::test_a_health_warning",
    "tests/training/test_training.py::test_a_solved_task",
    "tests/training/test_training.py::test_plain_ppo",
)


def pytest_configure(config):
    os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = str(not config.getoption("--as-shipped"))


@contextlib.contextmanager
def optimised():
    import jax

    usual = jax.config.values["jax_disable_most_optimizations"]
    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", usual)


@pytest.fixture(autouse=True)
def _optimise_where_that_pays(request):
    with optimised() if request.node.nodeid.startswith(OPTIMISED) else contextlib.nullcontext():
        yield
    gc.freeze()  # JAX keeps what it has traced, and each collection would go through all of it


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    lines = Path(__file__).with_name("slow_tests.txt").read_text().splitlines()
    slow = tuple(f"tests/{line}" for line in lines if line and not line.startswith("#"))
    for item in items:
        if item.nodeid.startswith(CORE):
            item.add_marker("core")
        is_wanted = config.getoption("--slow") or (
            "CI" in os.environ and "test_docs" in item.nodeid
        )
        if item.nodeid.startswith(slow) and not is_wanted:
            item.add_marker(pytest.mark.skip(reason="slow; run it with --slow"))


def pytest_generate_tests(metafunc):
    if "env_id" in metafunc.fixturenames:
        from hybrid_envs import IDS
        from support import QUICK_IDS

        few = getattr(metafunc.module, "FEW_IDS", QUICK_IDS)
        metafunc.parametrize("env_id", IDS if metafunc.config.getoption("--all-ids") else few)


@pytest.fixture(autouse=True, scope="session")
def _compile_each_program_once():
    from hybrid_jax.backend.cache import keep_compiled_programs

    keep_compiled_programs()


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """The folder of a finished run of two seeds on DoorKey-8x8, at the defaults."""
    import hybrid_jax

    out = tmp_path_factory.mktemp("runs") / "première course"
    with optimised():
        hybrid_jax.train(
            env="MiniGrid-DoorKey-8x8-v0", seeds=2, eval_every=10_000, out=out, quiet=True
        )
    return out


@pytest.fixture(scope="session")
def alone(tmp_path_factory):
    """The folder of a finished run of two seeds that stand alone, on DoorKey-5x5."""
    import hybrid_jax
    from support import ALONE

    out = tmp_path_factory.mktemp("runs") / "alone"
    with optimised():
        hybrid_jax.train(**ALONE, out=out, quiet=True)
    return out


@pytest.fixture
def server():
    from scripted_server import serve

    yield from serve()
