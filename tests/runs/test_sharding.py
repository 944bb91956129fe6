"""Lanes spread over several devices, and over two processes on loopback."""

import os
import socket
import subprocess
import sys

import numpy as np
import pytest

import hybrid_jax
from hybrid_jax.runs.folder import RunFolder
from support import TINY

SETTINGS = TINY | {"steps": 2048, "seeds": 3}
SCRIPT = f"""
import sys, jax, hybrid_jax
out, address, count, index = sys.argv[1:]
if count != "1":
    jax.distributed.initialize(address, int(count), int(index), coordinator_bind_address=address)
assert jax.device_count() == 2 * int(count)
hybrid_jax.train(**{SETTINGS}, out=out, quiet=True)
"""


@pytest.mark.filterwarnings("ignore:in . of . seeds")
@pytest.mark.parametrize("processes", [1, 2])
def test_each_seed_gets_the_result_that_it_gets_alone(processes, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = [sys.executable, "-c", SCRIPT, tmp_path / "spread", address, str(processes)]
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    started = [
        subprocess.Popen([*command, str(index)], env=environment) for index in range(processes)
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
