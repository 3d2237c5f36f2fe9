"""Settings, files and certificates on three control-plane nodes."""

import json
import subprocess
import time

import pytest

from kubehop.lab.cluster import Spec
from kubehop.lab.exercise.probe import Probe
from kubehop.lab.shell import wait_for
from kubehop.model import layout
from tests import real_cluster as real
from tests.real_cluster import as_json, kubehop

pytestmark = pytest.mark.e2e

NAME = "api.example.invalid"
LOG = "/var/log/kubernetes/audit/audit.log"
POLICY = """
apiVersion: audit.k8s.io/v1
kind: Policy
rules: [{level: Metadata, resources: [{resources: [%s]}]}]
"""


@pytest.fixture(scope="module")
def lab():
    with real.booted(Spec("1.32.3", 3, 1, spare=["cp4"])) as running:
        yield running


def pids(lab, name):
    return [real.pid(lab, node, name) for node in real.control_planes(lab)]


def capacities(lab):
    nodes = real.get(lab, "nodes")["items"]
    return {node["metadata"]["name"]: node["status"]["capacity"]["pods"] for node in nodes}


def flags(lab, name):
    return [real.argv(lab, node, name) for node in real.control_planes(lab)]


def test_one_set_with_a_flag_and_a_certificate_name(lab):
    etcd = pids(lab, layout.ETCD)
    settings = ("apiServer.extraArgs.event-ttl=2h", f"apiServer.certSANs=[{NAME}]")
    with Probe(lab) as probe:
        started = time.monotonic()
        kubehop(lab, "config", "set", *settings, "--yes")
        print(f"{time.monotonic() - started:.0f} s")
    print(probe.result)
    real.assert_only_reads_in_flight_failed(probe.result, stops=3)
    assert pids(lab, layout.ETCD) == etcd
    assert all("--event-ttl=2h" in each for each in flags(lab, layout.APISERVER))
    assert all(real.serves_name(lab, node, NAME) for node in real.control_planes(lab))
    kubehop(lab, "drift")
    assert "Nothing to do" in kubehop(lab, "config", "set", *settings).stdout


def test_audit_logging_goes_on_from_a_file_and_off_by_rollback(lab, tmp_path):
    before = real.fingerprint(lab)[0], real.stored_config(lab)
    policy = tmp_path / "policy.yaml"
    policy.write_text(POLICY % "secrets")
    settings = (
        f"apiServer.extraArgs.audit-policy-file=@{policy}",
        f"apiServer.extraArgs.audit-log-path={LOG}",
    )
    kubehop(lab, "config", "set", *settings, "--yes")
    for node in real.control_planes(lab):
        server = f"--server=https://{lab.address(node)}:6443"
        lab.ssh(node, f"{real.ADMIN} {server} get secret/wanted --ignore-not-found")
        assert "/secrets/wanted" in lab.ssh(node, f"cat {LOG}")

    policy.write_text(POLICY % "configmaps")
    changed = kubehop(lab, "config", "set", *settings, exits=3).stdout
    assert "policy.yaml, restart kube-apiserver" in " ".join(changed.split())

    kubehop(lab, "config", "rollback", "--yes")
    assert not any("audit" in " ".join(each) for each in flags(lab, layout.APISERVER))
    assert (real.fingerprint(lab)[0], real.stored_config(lab)) == before
    assert "rollback to 1" in kubehop(lab, "config", "history").stdout


def test_max_pods_shows_in_each_nodes_capacity(lab):
    servers = pids(lab, layout.APISERVER)
    kubehop(lab, "config", "set", "kubelet.maxPods=200", "--yes")
    assert capacities(lab) == dict.fromkeys(lab.nodes, "200")
    assert pids(lab, layout.APISERVER) == servers
    assert kubehop(lab, "config", "get", "kubelet.maxPods").stdout == "200\n"


def test_three_restarts_in_a_row_made_no_node_look_dead(lab):
    assert real.get(lab, "events", "-A", "--field-selector=reason=NodeNotReady")["items"] == []


def test_a_cpu_policy_on_selected_nodes_drains_and_sets_the_state_aside(lab):
    settings = ("kubelet.cpuManagerPolicy=static", "kubelet.reservedSystemCPUs=0")
    selector = ("--selector", "kubernetes.io/hostname=w1")
    done = kubehop(lab, "config", "set", *settings, *selector, "--yes")
    assert "w1: drain" in done.stdout
    state = json.loads(lab.ssh("w1", "cat /var/lib/kubelet/cpu_manager_state"))
    assert state["policyName"] == "static"
    assert real.cordoned(lab) == []
    kubehop(lab, "drift")
    kubehop(lab, "config", "rollback", "--yes")
    assert "static" not in lab.ssh("w1", "cat /var/lib/kubelet/cpu_manager_state")


def test_apply_rolls_out_what_was_edited_in_the_config_map(lab, tmp_path):
    extra = [{"name": "terminated-pod-gc-threshold", "value": "500"}]
    real.edit_stored_config(lab, lambda config: config["controllerManager"].update(extraArgs=extra))
    [pending] = as_json(lab, "drift", exits=1)["edits"]
    assert pending["stored"]
    servers = pids(lab, layout.APISERVER)
    kubehop(lab, "config", "apply", "--yes")
    wanted = "--terminated-pod-gc-threshold=500"
    assert all(wanted in each for each in flags(lab, layout.CONTROLLER_MANAGER))
    assert pids(lab, layout.APISERVER) == servers
    (tmp_path / "all.yaml").write_text(kubehop(lab, "config", "get").stdout)
    assert kubehop(lab, "config", "diff", "-f", tmp_path / "all.yaml").stdout == "No difference.\n"


def test_the_real_programs_refuse_before_any_restart(lab, tmp_path):
    corefile = real.get(lab, layout.COREFILE)["data"]["Corefile"]
    (tmp_path / "Corefile").write_text(corefile.replace("loadbalance", "loadbalnce"))
    (tmp_path / "auth.yaml").write_text(
        "apiVersion: apiserver.config.k8s.io/v1beta1\nkind: AuthenticationConfiguration\n"
    )
    both = (
        "apiServer.extraArgs.authentication-config=/etc/kubernetes/auth/auth.yaml",
        "apiServer.extraArgs.oidc-client-id=kubernetes",
        f"--file=/etc/kubernetes/auth/auth.yaml={tmp_path}/auth.yaml",
    )
    before = real.fingerprint(lab)
    for change, reason in (
        (("set", *both), "mutually exclusive"),
        (("apply", "-f", tmp_path / "Corefile"), "Unknown directive"),
        (("set", "kubeProxy.nodePortAddresses=[eth0]"), "eth0"),
    ):
        said = kubehop(lab, "config", *change, "--yes", exits=3).stderr
        assert "[RejectedSetting]" in said
        assert reason in " ".join(said.split())
    assert real.fingerprint(lab) == before


def test_the_editor_changes_kube_proxy_and_the_corefile(lab):
    editor = (
        "sed -i 's/max_concurrent 1000/max_concurrent 900/; s/strictARP: false/strictARP: true/'"
    )
    before = {pod["metadata"]["name"] for pod in real.get(lab, "pods", "-l", "k8s-app")["items"]}
    kubehop(lab, "config", "edit", "--yes", env={"EDITOR": editor, "VISUAL": ""})
    assert "max_concurrent 900" in real.get(lab, layout.COREFILE)["data"]["Corefile"]
    assert "strictARP: true" in real.get(lab, layout.PROXY_CONFIG)["data"]["config.conf"]
    pods = [pod["metadata"] for pod in real.get(lab, "pods", "-l", "k8s-app")["items"]]
    assert not before & {pod["name"] for pod in pods if "deletionTimestamp" not in pod}


def test_a_trial_goes_back_unless_confirmed(lab):
    change = ("config", "set", "kubelet.maxPods=150", "-l", "kubernetes.io/hostname=w1", "--yes")
    assert "not confirmed" in kubehop(lab, *change, "--try", "2s", exits=3).stderr
    assert capacities(lab)["w1"] == "200"

    def untried():
        journal = lab.ssh("w1", "cat /var/lib/kubehop/job/journal", check=False)
        return None if journal.endswith("on trial\n") else "the trial"

    argv = lab.command(*real.command(lab, *change, "--try", "2m"))
    with subprocess.Popen(argv, env=lab.env) as trying:
        wait_for(untried, seconds=100)
        assert "Another run holds" in kubehop(lab, "certs", "renew", "--yes", exits=3).stderr
        kubehop(lab, "config", "confirm")
    assert trying.returncode == 0
    assert capacities(lab)["w1"] == "150"


def test_an_expired_kubelet_certificate_stops_any_restart(lab):
    old = "/var/lib/kubelet/pki/kubelet-client-current.pem"
    expired = real.expired_certificate("system:node:w1")
    lab.ssh("w1", "cp /etc/kubernetes/kubelet.conf /tmp")
    embedded = f"s#client-certificate: {old}#client-certificate-data: {expired}#"
    lab.ssh("w1", f"sed -i '{embedded}' /etc/kubernetes/kubelet.conf")
    try:
        done = kubehop(lab, "config", "set", "kubelet.serializeImagePulls=false", "--yes", exits=3)
    finally:
        lab.ssh("w1", "cp /tmp/kubelet.conf /etc/kubernetes")
    assert "[KubeletCertificate] w1" in done.stderr


def test_certificates_are_renewed_and_served(lab):
    def expiries():
        listed = as_json(lab, "certs", "status")["certificates"]
        return {(c["node"], c["name"]): c["expires"] for c in listed if c["renewal"] == "kubehop"}

    before = expiries()
    kubehop(lab, "certs", "renew", "--yes")
    after = expiries()
    assert ("cp2", "served by the API server") in after
    assert ("cp3", "etcd/peer") in after
    assert [key for key in before if after[key] <= before[key]] == []
    assert real.serves_name(lab, "cp1", NAME)


def test_an_external_ca_is_recognised(lab):
    lab.ssh("cp2", "mv /etc/kubernetes/pki/ca.key /tmp")
    try:
        listed = as_json(lab, "certs", "status")["certificates"]
    finally:
        lab.ssh("cp2", "mv /tmp/ca.key /etc/kubernetes/pki")
    renewal = {c["name"]: c["renewal"] for c in listed if c["node"] == "cp2"}
    assert (renewal["apiserver"], renewal["etcd/peer"]) == ("external CA", "kubehop")


def test_a_killed_run_and_a_power_cut_in_a_swap_are_finished_by_the_same_command(lab):
    change = ("config", "set", "etcd.local.extraArgs.snapshot-count=20000", "--yes")
    argv = lab.command(*real.command(lab, *change))
    with subprocess.Popen(argv, env=lab.env, stderr=subprocess.PIPE, text=True) as run:
        node = next(line for line in run.stderr if "waiting for etcd" in line).split()[1][:-1]
        lab.cut_power(node)
        run.kill()
    lab.power_on(node)
    kubehop(lab, *change)
    assert all("--snapshot-count=20000" in each for each in flags(lab, layout.ETCD))
    real.settle(lab)


def test_a_node_that_joins_later_has_the_flag_and_the_name(lab):
    lab.join("cp4")
    assert "--event-ttl=2h" in real.argv(lab, "cp4", layout.APISERVER)
    assert real.serves_name(lab, "cp4", NAME)
