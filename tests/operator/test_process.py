"""`kubehop operator run` as a process, against a real API server with no nodes."""

import asyncio
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from kubehop.operator.resource import COLLECTION, PATH
from tests.loopback import free_ports
from tests.operator.tools import install_crd, resource
from tests.real_api import api, real_api  # noqa: F401

RUN = (sys.executable, "-m", "kubehop", "operator", "run")


@contextmanager
def operator(server, folder, port):
    """Run it with no HOME and no programs. Its log and its temporary files are in `folder`."""
    (folder / "tmp").mkdir()
    env = {"PATH": "/nonexistent", "TMPDIR": str(folder / "tmp")}
    env["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")
    command = (*RUN, f"--kubeconfig={server.kubeconfig}", f"--listen=127.0.0.1:{port}")
    with (folder / "log").open("w") as log, subprocess.Popen(command, env=env, stderr=log) as run:
        try:
            yield run
        finally:
            run.terminate()
    assert run.returncode == 0


async def until(holds):
    async with asyncio.timeout(90):
        while not (found := holds()):
            await asyncio.sleep(0.01)
    return found


@pytest.mark.real
async def test_its_life_from_before_the_crd(api, real_api, tmp_path):  # noqa: F811
    async def logged(text):
        await until(lambda: text in " ".join((tmp_path / "log").read_text().split()))

    def metrics():
        return httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text

    [port] = free_ports(1)
    with operator(real_api, tmp_path, port) as run:
        await logged("kubehop operator crd")
        assert httpx.get(f"http://127.0.0.1:{port}/healthz", trust_env=False).is_success
        await install_crd(api)
        await logged("no KubeadmCluster named cluster")

        await api.create(COLLECTION, resource({"paused": True}))
        await until(lambda: list((tmp_path / "tmp").rglob("kubehop-round-*")))
        [round_] = Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split()
        os.kill(int(round_), signal.SIGKILL)
        await until(lambda: 'kubehop_rounds_total{result="ended"} 1.0' in metrics())
        assert 'kubehop_rounds_total{result="crashed"} 1.0' in metrics()
        assert list((tmp_path / "tmp").iterdir()) == []  # A backup there would hold the keys.

        await api.patch(PATH, {"spec": {"paused": False}})
        await logged("Blocked: The cluster at")
        await until(lambda: 'kubehop_phase{phase="Blocked"} 1.0' in metrics())


@pytest.mark.parametrize(
    ("option", "said"),
    [
        ("--waive=all", "no waiver for everything"),
        ("--skip-phases=nope", "nope"),
        ("--addon=x", "--addon 'x'"),
        ("--in-cluster", "--in-cluster and --kubeconfig"),
    ],
)
def test_a_bad_option_is_refused_at_the_start(option, said, tmp_path):
    command = (*RUN, f"--kubeconfig={tmp_path}/none", option)
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, said in done.stderr) == (2, True), done.stderr
