"""Lanes spread over several devices, and over two processes on loopback."""

import os
import socket
import subprocess
import sys

import jax
import numpy as np
import pytest

import hybrid_jax
from hybrid_jax.assembly import configure
from hybrid_jax.storage.folder import RunFolder
from hybrid_jax.training.program import Program
from hybrid_jax.training.runner import Runner
from support import TINY, guided_task

SETTINGS = TINY | {"steps": 2048, "seeds": 3}
SCRIPT = f"""
import sys, jax, hybrid_jax
out, address, count, index = sys.argv[1:]
if count != "1":
    jax.distributed.initialize(address, int(count), int(index), coordinator_bind_address=address)
assert jax.device_count() == {{"1": 2, "2": 3}}[count]
hybrid_jax.train(**{SETTINGS}, out=out, quiet=True)
"""


@pytest.mark.filterwarnings("ignore:in . of . seeds")
@pytest.mark.parametrize("processes", [1, 2])
def test_each_seed_gets_the_result_that_it_gets_alone(processes, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = [sys.executable, "-c", SCRIPT, tmp_path / "spread", address, str(processes)]
    environment = os.environ | {"JAX_PLATFORMS": "cpu"}  # the second process has fewer devices
    started = [
        subprocess.Popen(
            [*command, str(index)], env=environment | {"JAX_NUM_CPU_DEVICES": str(2 - index)}
        )
        for index in range(processes)
    ]
    try:
        assert [process.wait(300) for process in started] == [0] * processes
    finally:
        for process in started:
            process.kill()
    _, spread = RunFolder(tmp_path / "spread").checkpoints.latest()
    for seed in range(3):
        hybrid_jax.train(
            **SETTINGS | {"seeds": 1, "seed": seed}, out=tmp_path / str(seed), quiet=True
        )
        _, alone = RunFolder(tmp_path / str(seed)).checkpoints.latest()
        for name in alone.keys() - {"seconds"}:
            np.testing.assert_allclose(spread[name][seed], alone[name][0], atol=1e-4, err_msg=name)


@pytest.mark.filterwarnings("ignore:in . of . seeds")
@pytest.mark.parametrize("method", ["hybrid", "ppo"])  # plain PPO has an empty array of weights
def test_a_seed_on_two_devices_gets_the_result_that_it_gets_on_one(method, tmp_path):
    settings = TINY | {"method": method, "envs": 32, "rollout": 32, "epochs": 2, "steps": 8192}
    for seeds, devices in ((1, 2), (2, 1)):
        config, _ = configure(None, settings | {"seeds": seeds})
        program = Program.of(config, guided_task(config.env, method=method))
        team = Runner(program, config).program.ppo.team
        assert team.devices == (devices if jax.default_backend() == "cpu" else 1)
    team, one = (
        hybrid_jax.train(**settings, seeds=seeds, out=tmp_path / str(seeds), quiet=True)
        for seeds in (1, 2)
    )
    (_, ours), (_, theirs) = (RunFolder(tmp_path / name).checkpoints.latest() for name in "12")
    for name in [name for name in ours if name != "seconds"]:
        np.testing.assert_allclose(ours[name][0], theirs[name][0], atol=1e-4, err_msg=name)
    for row, expected in zip(team.metrics, one.metrics[::2], strict=True):
        assert row == pytest.approx(expected, abs=1e-3)


def test_python_gets_a_device_for_each_core():
    script = f"""
import os, jax, hybrid_jax
hybrid_jax.train(**{SETTINGS}, quiet=True)
assert len(jax.devices("cpu")) == len(os.sched_getaffinity(0))
"""
    environment = {k: v for k, v in os.environ.items() if k != "JAX_NUM_CPU_DEVICES"}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


@pytest.mark.filterwarnings("ignore:in . of . seeds")
def test_the_plain_back_end_gives_the_same_run_with_none_of_xlas_internals(monkeypatch):
    fused = hybrid_jax.train(**SETTINGS, quiet=True)
    monkeypatch.delattr("hybrid_jax.backend.kernels.xla_metadata_call")
    monkeypatch.delattr("hybrid_jax.training.runner.compiler_options")
    plain = hybrid_jax.train(**SETTINGS, backend="plain", quiet=True)
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), plain.params, fused.params
    )
