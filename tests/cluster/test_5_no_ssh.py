"""With sshd stopped on every node: the pod transport, a read-only kubeconfig, and the operator."""

import json
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from kubehop import yamlio
from kubehop.lab.shell import wait_for
from kubehop.model import layout
from tests import real_cluster as real
from tests.operator.tools import CLUSTER, await_phase, declare
from tests.real_cluster import as_json, kubehop

pytestmark = pytest.mark.real
BY_POD = "--transport=pod"
GET = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().decode())"


@pytest.fixture(scope="module")
def lab(shared_lab):
    lab = shared_lab.get(new=False, will_change=True)
    with real.without_sshd(lab):
        yield lab


@pytest.fixture(scope="module")
def viewer(lab, tmp_path_factory):
    """A kubeconfig with the role `view`, that may list Nodes too. Its second context is dead."""
    lab.kubectl("create", "clusterrole", "nodes", "--verb=list", "--resource=nodes")
    for role in ("view", "nodes"):
        lab.kubectl("create", "clusterrolebinding", role, f"--clusterrole={role}", "--user=viewer")
    config = yamlio.load(lab.kubeconfig.read_text(), "kubeconfig")
    config["users"][0]["user"]["as"] = "viewer"
    config["clusters"].append({"name": "dead", "cluster": {"server": "https://127.0.0.1:1"}})
    config["contexts"].append({"name": "dead", "context": {"cluster": "dead"}})
    path = tmp_path_factory.mktemp("viewer") / "kubeconfig"
    path.write_text(json.dumps(config))
    return f"--kubeconfig={path}"


def test_every_node_is_read_through_a_pod_and_none_is_left(lab):
    listed = as_json(lab, "certs", "status", BY_POD)["certificates"]
    served = {each["node"] for each in listed if each["name"] == "served by the kubelet"}
    assert served == set(lab.nodes)
    assert real.node_pods(lab) == []


def test_a_read_only_kubeconfig_shows_the_mirror_pods_and_names_the_rest(lab, viewer):
    version = real.stored_config(lab)["kubernetesVersion"][1:]
    status = as_json(lab, "status", viewer, BY_POD)
    first = status["nodes"][0]
    assert [first[part] for part in ("apiserver", "scheduler")] == [version] * 2
    assert first["etcdImage"].startswith("3.5.")
    finding = status["findings"][0]
    assert finding["check"] == "ApiAlone"
    assert "whether a run is under way" in finding["message"]
    assert "create pods/exec" in finding["fix"]

    live, dead = as_json(lab, "status", "--all-contexts", viewer, exits=3)["contexts"]
    assert (live["apiservers"], live["problem"]) == ([version], "")
    assert live["certificateExpires"] > datetime.now(UTC).isoformat()
    assert "is not answering" in dead["problem"]


@pytest.mark.long
def test_a_read_only_kubeconfig_serves_for_a_route_and_without_the_option(lab, viewer):
    assert "1.34" in kubehop(lab, "upgrade", "route", "1.34", viewer).stdout
    assert "ApiAlone" in kubehop(lab, "status", viewer).stdout


@pytest.mark.long
def test_refusals_name_their_fix(lab):
    label = ("label", "--overwrite", "namespace/kubehop")
    kubehop(lab, "status", BY_POD)
    lab.kubectl(*label, "pod-security.kubernetes.io/enforce=baseline")
    try:
        said = " ".join(kubehop(lab, "status", BY_POD, exits=3).stdout.split())
    finally:
        lab.kubectl(*label, "pod-security.kubernetes.io/enforce=privileged")
    assert "`kubectl label --overwrite namespace kubehop" in said
    done = kubehop(lab, "status", BY_POD, "--node-image=registry.k8s.io/nothing:1", exits=3)
    assert "no pod could start there" in " ".join(done.stdout.split())
    done = kubehop(lab, "backup", "restore", lab.folder, BY_POD, "--yes", exits=3)
    assert "--transport ssh" in done.stderr
    assert real.node_pods(lab) == []


def await_metric(lab, line):
    """The operator's watch may hear of a status later than kubectl does."""
    scrape = (sys.executable, "-c", GET, "http://127.0.0.1:8080/metrics")
    wait_for(lambda: None if line in lab.run(*scrape).stdout else line, seconds=60)


def test_the_operator_changes_a_setting_once_it_is_approved(lab):
    definition = lab.run(sys.executable, "-m", "kubehop", "operator", "crd").stdout
    lab.kubectl("apply", "--filename=-", stdin=definition)
    lab.kubectl("wait", "--for=condition=Established", "crd/kubeadmclusters.kubehop.io")
    options = (f"--binaries={lab.binaries_url}", "--waive=SystemVerification")
    command = lab.command(sys.executable, "-m", "kubehop", "operator", "run", *options)
    spec = {"settings": {"scheduler.extraArgs.kube-api-burst": "123"}}
    with subprocess.Popen(command, env=lab.env) as operator:
        try:
            declare(lab, **spec)
            plan = await_phase(lab, "AwaitingApproval")["plan"]
            assert "--kube-api-burst" in plan["diff"]
            assert "AwaitingApproval" in lab.kubectl("get", CLUSTER)
            declare(lab, **spec, approve=plan["digest"])
            await_phase(lab, "Ready")
            await_metric(lab, 'kubehop_phase{phase="Ready"} 1.0')
        finally:
            operator.terminate()
    assert operator.returncode == 0
    assert real.node_pods(lab) == []
    for node in real.control_planes(lab):
        assert real.on_console(lab, node, "grep -ls 'kube-api-burst=12[3]' /proc/*/cmdline || :")
        [backup] = real.on_console(lab, node, f"ls {layout.BACKUPS}").split()
        assert "etcd.db" in real.on_console(lab, node, f"ls {layout.BACKUPS}/{backup}")
