import subprocess

import pytest

from kubehop import yamlio
from kubehop.config.convert import convert
from kubehop.config.documents.migrate import migrate
from kubehop.config.documents.validate import read_config

OLD = """
apiVersion: kubeadm.k8s.io/v1beta3
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: 192.0.2.1}
nodeRegistration:
  name: cp1
  criSocket: unix:///c.sock
  kubeletExtraArgs: {v: "2", node-ip: 192.0.2.1}
---
apiVersion: kubeadm.k8s.io/v1beta3
kind: ClusterConfiguration
kubernetesVersion: VERSION
apiServer:
  timeoutForControlPlane: 9m0s
  certSANs: [api.example.com]
  extraArgs: {v: "2", profiling: "false", audit-log-path: /log/audit}
  extraVolumes: [{name: log, hostPath: /log, mountPath: /log}]
etcd: {local: {extraArgs: {log-level: warn}}}
---
apiVersion: kubeadm.k8s.io/v1beta3
kind: JoinConfiguration
nodeRegistration: {name: w1, criSocket: "unix:///c.sock"}
discovery: {timeout: 7m0s, file: {kubeConfigPath: "https://192.0.2.1/discovery"}}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
maxPods: 200
"""


def leaves(value, path=()):
    if not isinstance(value, dict):
        return {path: value}
    return {p: v for key, child in value.items() for p, v in leaves(child, (*path, key)).items()}


def by_kind(documents):
    return leaves({document["kind"]: document for document in documents})


def by_kubeadm(folder, text, tmp_path):
    (tmp_path / "old").write_text(text)
    command = [folder / "kubeadm", "config", "migrate", "--old-config", tmp_path / "old"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return by_kind(yamlio.load_all(result.stdout, "kubeadm's output"))


def test_other_kinds_stay_and_no_default_is_added():
    old = read_config(OLD, "")
    init, _, _, kubelet = migrate(old)
    assert kubelet == old[3]
    assert init.keys() - old[0].keys() == {"timeouts"}
    assert read_config(yamlio.dump(*migrate(old)), "") == migrate(old)


@pytest.mark.parametrize(("timeout", "documents"), [("9m0s", 2), ("4m", 1)])
def test_only_a_chosen_timeout_earns_an_init_configuration(timeout, documents):
    cluster = read_config(OLD.replace("9m0s", timeout), "")[1]
    assert len(migrate([cluster])) == documents


@pytest.mark.real
def test_agrees_with_kubeadm(binaries, tmp_path):
    text = OLD.replace("VERSION", "v1.32.3")
    ours = migrate(read_config(text, ""))
    theirs = by_kubeadm(binaries("1.32.3"), text, tmp_path)
    assert {path: theirs.get(path) for path in by_kind(ours[:3])} == by_kind(ours[:3])
    # With kubeadm's defaults added, nothing that it kept is missing from ours.
    defaulted = by_kubeadm(binaries("1.32.3"), yamlio.dump(*ours), tmp_path)
    # It draws a new token each time, and zeroes this timeout in a file that is v1beta4 already.
    init = "InitConfiguration"
    unstable = dict.fromkeys(
        [(init, "bootstrapTokens"), (init, "timeouts", "controlPlaneComponentHealthCheck")]
    )
    assert defaulted | unstable == theirs | unstable


@pytest.mark.real
@pytest.mark.e2e
def test_v1beta2_agrees_with_kubeadm(binaries, tmp_path):
    text = OLD.replace("VERSION", "v1.25.3\ndns: {type: CoreDNS}").replace("v1beta3", "v1beta2")
    ours = by_kind(convert(each, "v1beta3") for each in read_config(text, "")[:3])
    theirs = by_kubeadm(binaries("1.25.3"), text, tmp_path)
    assert {path: theirs.get(path) for path in ours} == ours
