"""Commands against a real API server that holds the recorded cluster's objects, and a real sshd."""

import asyncio
import json
import os
import pty
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from kubehop import yamlio
from kubehop.cli import main
from kubehop.errors import RefusedError, UnreachableError
from kubehop.kube.client import connect
from kubehop.model import layout
from kubehop.observe.cluster import read_api
from tests.cli.mirrors import mirror_of, releases  # noqa: F401
from tests.host.real_sshd import PASSWORD, fleet, sshd  # noqa: F401
from tests.loopback import free_ports, node_program

# ruff: noqa: F811
pytestmark = pytest.mark.real

RECORDED = Path(__file__).parents[1] / "recorded/cluster-1.31.4/api"
NODES, MAPS, PODS = "/api/v1/nodes", layout.api_path("configmap"), layout.api_path("pod")
CONTROL_PLANE = {layout.ROLES[0]: ""}


def node(name, labels=None, annotations=None, **info):
    return {
        "metadata": {"name": name, "labels": labels, "annotations": annotations},
        "status": {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "nodeInfo": {"kubeletVersion": "v1.31.4", "architecture": "amd64", **info},
        },
    }


@pytest.fixture
async def create(api):
    """What it creates is deleted after the test."""
    made = []

    async def create(path, body):
        made.append(f"{path}/{(await api.create(path, body))['metadata']['name']}")

    yield create
    for path in made:
        await api.delete(path, {"gracePeriodSeconds": 0})


@pytest.fixture
async def kubeadm(create):
    for name in ("kubeadm-config", "kubelet-config"):
        data = yamlio.load((RECORDED / f"cm-{name}.yaml").read_text(), name)["data"]
        data = {key: text.replace("registry.k8s.io", "own.example") for key, text in data.items()}
        await create(MAPS, {"metadata": {"name": name}, "data": data})
    container = {"name": layout.APISERVER, "image": "own.example/kube-apiserver:v1.31.4"}
    metadata = {"name": "kube-apiserver-cp1", "labels": {"component": layout.APISERVER}}
    spec = {"nodeName": "cp1", "containers": [container]}
    await create(PODS, {"metadata": metadata, "spec": spec})


@pytest.fixture
def options(real_api, fleet, tmp_path, monkeypatch):
    fleet()
    monkeypatch.chdir(tmp_path)
    return [f"--kubeconfig={real_api.kubeconfig}", f"--ssh-config={tmp_path}/config"]


@pytest.fixture
def kubehop(options, capsys, monkeypatch):
    async def run(*words):
        # Only the main thread may handle signals, and its event loop is the test's.
        monkeypatch.setattr(asyncio.SelectorEventLoop, "add_signal_handler", lambda *_: None)
        monkeypatch.setattr("signal.signal", lambda *_: None)
        return await asyncio.to_thread(main, [*map(str, words), *options]), *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("name", "marks"),
    [
        ("EKS", {"kubeletVersion": "v1.31.4-eks-aeac579"}),
        ("GKE", {"kubeletVersion": "v1.31.4-gke.1256000"}),
        ("AKS", {"labels": {"kubernetes.azure.com/cluster": "MC_group"}}),
        ("k3s", {"kubeletVersion": "v1.31.4+k3s1"}),
        ("RKE2", {"kubeletVersion": "v1.31.4+rke2r1"}),
        ("k0s", {"kubeletVersion": "v1.31.4+k0s"}),
        ("Talos", {"osImage": "Talos (v1.9.1)"}),
        ("OpenShift", {"labels": {"node.openshift.io/os_id": "rhcos"}}),
    ],
)
async def test_another_kind_of_cluster_is_named_and_refused(api, create, name, marks):
    with pytest.raises(RefusedError, match="has no kubeadm-config"):
        await read_api(api)
    await create(NODES, node("one", **marks))
    with pytest.raises(RefusedError, match=f"is run by {name}, so kubeadm does not manage it"):
        await read_api(api)


async def test_only_a_whole_control_plane_outweighs_kubeadms_config(api, create, kubeadm):
    await create(NODES, node("cp2", CONTROL_PLANE, osImage="Talos (v1.9.1)"))
    with pytest.raises(RefusedError, match="is run by Talos"):
        await read_api(api)
    await create(NODES, node("cp1", CONTROL_PLANE, kubeletVersion="v1.31.4-eks-1-31-10"))
    assert len((await read_api(api)).nodes) == 2


async def test_what_is_odd_about_the_fleet_is_named(kubehop, create, kubeadm):
    await create(NODES, node("cp1", CONTROL_PLANE, {"cluster.x-k8s.io/machine": "cp1"}))
    await create(NODES, node("w1"))
    await create(NODES, node("win", {"kubernetes.io/os": "windows"}))
    Path("hosts.ini").write_text("cp1\nbalancer\n")
    _, out, err = await kubehop("status", "--inventory", "hosts.ini", "-o", "json")
    assert {(each["check"], each["subject"]) for each in json.loads(out)["findings"]} >= {
        ("NodeNotInInventory", "w1"),
        ("HostNotInCluster", "balancer"),
        ("WindowsNode", "win"),
        ("ClusterApi", "the control plane"),
    }
    _, out, err = await kubehop("status", "--inventory", "hosts.ini")
    assert "HostNotInCluster" in out
    # The test's sshd is no node, which shows where a login was made.
    assert "cp1: the machine that SSH reached" in " ".join((out + err).split())
    assert "win: the machine" not in " ".join((out + err).split())


async def test_the_local_node_must_be_a_node(kubehop, create, kubeadm):
    await create(NODES, node("cp1", CONTROL_PLANE))
    code, _, err = await kubehop("status", "--local-node", "cp9")
    assert code == 2
    assert "'cp9' is not a Node. The cluster has cp1." in err


async def test_fetch_goes_by_the_clusters_nodes_and_registry(kubehop, create, kubeadm, releases):
    await create(NODES, node("cp1", CONTROL_PLANE))
    await create(NODES, node("w1", architecture="s390x"))
    await create(NODES, node("win", {"kubernetes.io/os": "windows"}, architecture="arm"))
    source = mirror_of(Path("source"), ["1.31.4", "1.32.3"], ["amd64", "s390x"], releases)
    line = f"fetch 1.32 --out out --binaries {source} -o json --api-tunnel ops@127.0.0.1"
    code, out, err = await kubehop(*line.split())
    assert code == 0, err
    found = json.loads(out)
    assert (found["architectures"], found["warnings"]) == (["amd64", "s390x"], [])
    assert {"own.example/kube-proxy:v1.32.3", "own.example/etcd:3.5.16-0"} <= set(found["images"])
    assert "release/v1.32.3/bin/linux/s390x/kubelet" in found["files"]
    assert "release/v1.32.3/bin/linux/s390x/kube-apiserver" not in found["files"]


@pytest.mark.parametrize("typed", [True, False])
async def test_sudos_password_is_typed_or_in_the_environment(options, create, kubeadm, typed):
    await create(NODES, node("cp1", CONTROL_PLANE))
    keyboard, terminal = pty.openpty()
    command = [sys.executable, "-m", "kubehop", "status", "--ssh-user=asks", *options]
    with subprocess.Popen(
        [*command, "-K"] if typed else command,
        stdin=terminal,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=os.environ | ({} if typed else {"KUBEHOP_SUDO_PASSWORD": PASSWORD}),
        start_new_session=True,
    ) as process:
        if typed:
            assert process.stdout.read(17) == b"Password for sudo"
            os.write(keyboard, f"{PASSWORD}\n".encode())
        said = " ".join(process.stdout.read().decode().split())
    os.close(keyboard)
    os.close(terminal)
    assert "cp1: the machine that SSH reached" in said
    assert PASSWORD not in said


async def test_the_tunnel_replaces_proxies_and_outlives_its_login(real_api, fleet, sshd, tmp_path):
    relay, socat = tmp_path / "relay", " ".join(node_program(sshd.node_root, "socat1"))
    relay.write_text(f'echo $$ > {relay}.pid; exec {socat} - "TCP:$1:$2"')
    dead = {"proxy-url": f"http://127.0.0.1:{free_ports(1)[0]}"}
    config = real_api.write_kubeconfig(tmp_path / "kubeconfig", cluster=dead)
    async with (
        fleet(f"Host gate\n HostName 127.0.0.1\n ProxyCommand sh {relay} %h %p") as nodes,
        connect(config, None, partial(nodes.tunnel, "gate")) as api,
    ):
        before = await api.get("/version")
        os.kill(int(Path(f"{relay}.pid").read_text()), 9)
        assert await asyncio.gather(*(api.get("/version") for _ in range(20))) == [before] * 20


async def test_a_tunnel_that_leads_nowhere_says_why(real_api, fleet, sshd, tmp_path):
    async def reach(destination, **cluster):
        config = real_api.write_kubeconfig(tmp_path / "kubeconfig", cluster=cluster)
        async with (
            fleet() as nodes,
            connect(config, None, partial(nodes.tunnel, destination)) as api,
        ):
            api = api.retrying_for(0)
            await api.get("/version")

    with pytest.raises(RefusedError, match=r"will not forward.*AllowTcpForwarding"):
        await reach(f"127.0.0.1:{sshd.hardened}")
    with pytest.raises(UnreachableError, match="not answering through the SSH tunnel"):
        await reach("::1", server=f"https://127.0.0.1:{free_ports(1)[0]}")
    with pytest.raises(RefusedError, match="is not trusted"):
        await reach("::1", **{"tls-server-name": "another"})
