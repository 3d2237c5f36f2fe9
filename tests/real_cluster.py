"""kubehop as an operator runs it, against a lab, and ways to look at the result without it."""

import base64
import json
import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from datetime import datetime

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ed25519
from cryptography.hazmat.primitives.serialization import Encoding

from kubehop import yamlio
from kubehop.lab.bootstrap import wait_until_ready
from kubehop.lab.cluster import Lab
from kubehop.lab.shell import LabError, run, wait_for
from kubehop.model import layout

SYSTEM = "--namespace=kube-system"
ADMIN = "env -u HTTPS_PROXY kubectl --kubeconfig=/etc/kubernetes/admin.conf --request-timeout=5s"
ETCDCTL = (
    "etcdctl --cacert=/etc/kubernetes/pki/etcd/ca.crt "
    "--cert=/etc/kubernetes/pki/etcd/healthcheck-client.crt "
    "--key=/etc/kubernetes/pki/etcd/healthcheck-client.key"
)
CONTROLLERS = ("kube-controller-manager", "kube-scheduler")


@contextmanager
def booted(spec):
    """With KUBEHOP_KEEP_LAB=1 the lab stays up, and a later run goes on with it."""
    if not os.environ.get("KUBEHOP_KEEP_LAB"):
        with Lab.up(spec) as lab:
            yield lab
        return
    try:
        lab = Lab.current()
    except LabError:
        lab = None
    if not lab or lab.spec != spec:
        Lab.down()
        lab = Lab.up(spec)
    yield lab


def on_console(lab, node, script):
    return run(*lab.spec.site.runc, "exec", node, "sh", "-c", script)


@contextmanager
def without_sshd(lab):
    for node in lab.nodes:
        on_console(lab, node, "systemctl stop ssh")
    try:
        assert not any(lab.ssh(node, "echo in", check=False) for node in lab.nodes)
        yield
    finally:
        for node in lab.nodes:
            on_console(lab, node, "systemctl start ssh")


def node_pods(lab):
    selector = "--selector=app.kubernetes.io/component=node"
    return lab.kubectl("get", "pods", "--namespace=kubehop", selector, "-o", "name").split()


def command(lab, *args):
    given = {"--binaries": lab.binaries_url, "--backup-dir": lab.folder / "backups"}
    if "--transport=pod" not in args:
        given["--ssh-config"] = lab.ssh_config
    defaults = [str(word) for name in given if name not in args for word in (name, given[name])]
    waiver = ("--waive", "SystemVerification")
    return [sys.executable, "-m", "kubehop", *defaults, *waiver, *map(str, args)]


def kubehop(lab, *args, exits=0, **more):
    done = lab.run(*command(lab, *args), stdin="", timeout=1500, **more)
    print(f"$ kubehop {' '.join(map(str, args))}\n{done.stdout[:6000]}{done.stderr}")
    assert done.returncode == exits, done.stderr[-3000:]
    assert "Traceback" not in done.stderr
    return done


def as_json(lab, *args, **more):
    return json.loads(kubehop(lab, *args, "-o", "json", **more).stdout)


def get(lab, *args):
    return json.loads(lab.kubectl("get", SYSTEM, *args, "-o", "json"))


def control_planes(lab):
    return [node for node in lab.nodes if node.startswith("cp")]


def manifest(lab, node, part):
    return yamlio.load(lab.ssh(node, f"cat {layout.path_of(part)}"), part)


def pid(lab, node, name):
    script = f'for p in /proc/[0-9]*; do [ "$(cat $p/comm)" != {name[:15]} ] || echo $p; done'
    return lab.ssh(node, script, check=False).strip().removeprefix("/proc/")


def argv(lab, node, name):
    return lab.ssh(node, f"cat /proc/{pid(lab, node, name)}/cmdline").split("\0")


def running_versions(lab):
    """What each process's own binary says, by node and name."""
    found = {}
    for node in lab.nodes:
        static = ("kube-apiserver", *CONTROLLERS) if node.startswith("cp") else ()
        for name in ("kubelet", *static):
            said = lab.ssh(node, f"/proc/{pid(lab, node, name)}/exe --version")
            found[node, name] = said.split()[-1].removeprefix("v")
    return found


def etcd_status(lab, node):
    [answer] = json.loads(lab.ssh(node, f"{ETCDCTL} endpoint status -w json"))
    return answer["Status"]


def fingerprint(lab):
    """Changes when a file, a process or a stored config does."""
    files = "sha256sum /etc/kubernetes/manifests/* /etc/kubernetes/pki/*.crt /var/lib/kubelet/*.*"
    return (
        [lab.ssh(node, files, check=False) for node in lab.nodes],
        [pid(lab, node, name) for node in lab.nodes for name in ("kubelet", "kube-apiserver")],
        [get(lab, key)["data"] for key in (layout.KUBEADM_CONFIG, layout.SHARED_KUBELET_CONFIG)],
        cordoned(lab),
    )


def cordoned(lab):
    nodes = get(lab, "nodes")["items"]
    return [node["metadata"]["name"] for node in nodes if node["spec"].get("unschedulable")]


def stored_config(lab):
    return yamlio.load(get(lab, layout.KUBEADM_CONFIG)["data"]["ClusterConfiguration"], "stored")


def changed_keys(lab):
    """Those of the newest revision in the history."""
    revisions = as_json(lab, "config", "history")["revisions"]
    return {change["label"] for change in revisions[-1]["changes"]}


def edit_stored_config(lab, change):
    config = stored_config(lab)
    change(config)
    patch = json.dumps({"data": {"ClusterConfiguration": yamlio.dump(config)}})
    lab.kubectl("patch", SYSTEM, layout.KUBEADM_CONFIG, "--type=merge", "--patch", patch)


def settle(lab, deleted=None):
    """After an edit by hand: until every API server answers and every pod is Ready."""
    settle_api(lab)
    wait_until_ready(lab, [node for node in lab.nodes if node != deleted])


def settle_api(lab):
    def pending():
        for node in control_planes(lab):
            server = f"--server=https://{lab.advertise_address(node)}:6443"
            if lab.ssh(node, f"{ADMIN} {server} get --raw /readyz", check=False) != "ok":
                return f"the API server on {node}"
        return None

    wait_for(pending, seconds=240)


def serves_name(lab, node, name):
    """By a handshake that checks the name."""
    server = f"--server=https://{lab.advertise_address(node)}:6443 --tls-server-name={name}"
    return lab.ssh(node, f"{ADMIN} {server} get --raw /readyz", check=False) == "ok"


def expired_certificate(subject):
    """As a kubeconfig embeds it."""
    key, name = ed25519.Ed25519PrivateKey.generate(), x509.Name.from_rfc4514_string(f"CN={subject}")
    dates = datetime(2020, 1, 1), datetime(2021, 1, 1)
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, *dates).sign(key, None)
    return base64.b64encode(certificate.public_bytes(Encoding.PEM)).decode()


def install_kubeadm(lab, node, version):
    url = f"{lab.binaries_url}/release/v{version}/bin/linux/amd64/kubeadm"
    lab.ssh(node, f"curl -sSfo /tmp/kubeadm {url} && install /tmp/kubeadm /usr/bin/kubeadm")


def plain_kubeadm(lab, version, *more):
    """The control plane's part of kubeadm's documented procedure."""
    flags = " ".join(["--ignore-preflight-errors=SystemVerification", *more])
    for number, node in enumerate(control_planes(lab)):
        install_kubeadm(lab, node, version)
        verb = "node" if number else f"apply v{version} --yes"
        lab.ssh(node, f"kubeadm upgrade {verb} {flags}")


def planned_bytes(plan):
    """By node and path, the digest that a plan's last write gives a file."""
    found = {}

    def visit(value):
        if isinstance(value, dict):
            found.update({(value["node"], w["path"]): w["digest"] for w in value.get("writes", ())})
            value = list(value.values())
        for each in value if isinstance(value, list) else ():
            visit(each)

    visit([hop["steps"] for hop in plan["hops"]])
    return found


def assert_files_as_planned(lab, plan):
    planned = planned_bytes(plan)
    assert planned
    found = {(node, path): lab.ssh(node, f"sha256sum {path}")[:64] for node, path in planned}
    assert found == planned


def assert_only_reads_in_flight_failed(probe, stops, hand_overs=0):
    """A read may be in flight as an API server's port closes or etcd's leadership moves."""
    signs = ["apiserver is shutting down", "EOF", "ConnectionReset", "Disconnected", "BrokenPipe"]
    signs += ["etcdserver: leader changed"] if hand_overs else []
    assert [f.error for f in probe.failures if not any(sign in f.error for sign in signs)] == []
    assert probe.failed <= stops + hand_overs


def changed_labels(plan):
    diffs = [diff for hop in plan["hops"] for diff in hop["diffs"]]
    return {(diff["target"], change["label"]) for diff in diffs for change in diff["changes"]}


@contextmanager
def watching(lab, collection):
    """Every event of a collection. A broken watch resumes where it was, so none is missed."""
    events, ending = [], threading.Event()
    version = json.loads(lab.kubectl("get", "--raw", collection))["metadata"]["resourceVersion"]

    def follow():
        nonlocal version
        query = f"?watch=1&allowWatchBookmarks=1&timeoutSeconds=5&resourceVersion={version}"
        watch = lab.command("kubectl", "get", "--request-timeout=8s", "--raw", collection + query)
        output = subprocess.run(watch, env=lab.env, capture_output=True).stdout
        for event in map(json.loads, output.split(b"\n")[:-1]):
            if event["type"] == "ERROR":  # This API server started later. Another may know.
                return False
            version = event["object"]["metadata"]["resourceVersion"]
            events.extend([event] if event["type"] != "BOOKMARK" else [])
        return True

    def keep_following():
        while not ending.wait(0.2):
            follow()

    thread = threading.Thread(target=keep_following)
    thread.start()
    try:
        yield events
    finally:
        ending.set()
        thread.join()
    wait_for(lambda: None if follow() else "a watch that reaches the present", seconds=60)
