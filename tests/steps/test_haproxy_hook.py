"""The example hook, against a real haproxy with the lab's global settings."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from kubehop.lab.files import render
from tests.loopback import daemon, free_ports, node_program

pytestmark = pytest.mark.real

HOOK = Path(__file__).parents[2] / "examples/haproxy/hook.py"


def test_a_server_goes_out_and_comes_back_but_never_the_last(node_root, tmp_path):
    [port], admin = free_ports(1), tmp_path / "s"
    config = render("haproxy.cfg", endpoints=[f"127.0.0.1:{port}"], servers={}, admin=admin)
    config += "".join(f"\n    server {n} 127.0.0.1:{port} check inter 1h" for n in ("cp1", "cp2"))
    (tmp_path / "cfg").write_text(config.replace("option httpchk GET /readyz", "") + "\n")
    command = [*node_program(node_root, "../sbin/haproxy"), "-db", "-f", tmp_path / "cfg"]

    def hook(action, node):
        env = {"KUBEHOP_ACTION": action, "KUBEHOP_NODE": node}
        argv = [sys.executable, HOOK, admin, "kubernetes-api"]
        return subprocess.run(argv, env=env, capture_output=True, text=True).stderr

    def state():
        return runpy.run_path(str(HOOK))["states"](str(admin), "kubernetes-api")["cp1"]

    with daemon(command, tmp_path / "log", admin.exists):
        assert hook("remove", "cp1") == ""
        assert state().startswith("DRAIN")
        assert "No other server" in hook("remove", "cp2")
        assert "has no server" in hook("remove", "cp9")
        assert hook("restore", "cp1") == ""
        assert state().startswith("UP")
