"""What `releases` says is removed, held against the real binaries."""

import subprocess

import pytest

from kubehop.model.layout import APISERVER, SCHEDULER
from kubehop.model.version import Version
from kubehop.releases.catalog import NEWEST, release, removals
from tests.loopback import free_ports, self_signed

VERSION = Version(1, 32, 3)


def said(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert done.returncode
    return done.stderr


def test_nothing_is_removed_twice():
    for field in ("gates", "kubeadm_gates", "admission_plugins", "runtime_config", "apis"):
        names = [name for _, removed in removals(NEWEST) for name in getattr(removed, field)]
        assert len(names) == len(set(names)) > 0


def test_a_gate_is_locked_once_and_only_while_it_exists():
    seen = set()
    for _, removed in removals(NEWEST):
        seen |= set(removed.gates)
        for gate in removed.locked_on + removed.locked_off:
            assert gate not in seen
            assert removed.forbids(gate, on=True) != removed.forbids(gate, on=False)
            seen.add(gate)


@pytest.mark.real
def test_the_gates_of_a_minor_are_unknown_to_it(binaries):
    for gate in release(VERSION).removed.gates:
        flag = f"--feature-gates={gate}=true"
        complaint = said(binaries(str(VERSION)) / SCHEDULER, flag, "--version")
        assert f"unrecognized feature gate: {gate}" in complaint


@pytest.mark.real
def test_an_api_server_does_not_start_with_what_version_lets_pass(binaries, tmp_path):
    certificate, key = self_signed(tmp_path, "kubernetes")
    port, no_etcd = free_ports(2)
    start = [
        binaries(str(VERSION)) / APISERVER,
        *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={port}"),
        *(f"--tls-cert-file={certificate}", f"--tls-private-key-file={key}"),
        *(f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"),
        *("--service-account-issuer=https://127.0.0.1", "--endpoint-reconciler-type=none"),
        f"--etcd-servers=http://127.0.0.1:{no_etcd}",
    ]
    plugins = [name for _, removed in removals(VERSION) for name in removed.admission_plugins]
    complaint = said(*start, f"--disable-admission-plugins={','.join(plugins)}")
    assert all(name in complaint for name in plugins)
    for name in (name for _, removed in removals(VERSION) for name in removed.runtime_config):
        assert f"{name} that has not been registered" in said(
            *start, f"--runtime-config={name}=false"
        )
