"""The operator, built from its Containerfile and installed by Helm, while no node runs sshd."""

import json
import re
import shutil
import sys

import pytest

from kubehop.lab.build.cache import cached
from kubehop.lab.cluster import Spec
from kubehop.lab.shell import output, run, wait_for
from kubehop.model import layout
from tests import real_cluster as real
from tests.operator.tools import CHART, CLUSTER, DEPLOY, await_phase, declare, helm, status

pytestmark = pytest.mark.e2e

OLD, *HOPS = "1.31.4", "1.32.3", "1.33.4"
IMAGE = "localhost/kubehop:test"
OURS = ("--namespace=kubehop", "--selector=app.kubernetes.io/component=operator")
SPEC = {"version": HOPS[-1], "settings": {"apiServer.extraArgs.profiling": "false"}}


def debian_with_python():
    options = ("--variant=essential", "--include=python3-venv", "bookworm")

    def bootstrap(folder):
        run("unshare", "--mount", "mmdebstrap", *options, folder / "root.tar")

    return cached("python-base", options, bootstrap) / "root.tar"


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """An archive of the image. The build gets its packages from a folder, and has no network."""
    folder, root = tmp_path_factory.mktemp("image"), DEPLOY.parent
    wanted = (f"{root}[operator]", "tzdata", "hatchling", f"--constraint={root}/constraints.txt")
    run(sys.executable, "-m", "pip", "download", "--dest", folder / "wheels", *wanted)
    (folder / "pip.conf").write_text("[global]\nno-index = true\nfind-links = /mnt\n")
    storage = (f"--root={folder}/storage", f"--runroot={folder}/run", "--storage-driver=vfs")
    buildah = ("unshare", "--mount", "--net", "buildah", *storage)
    base = run(*buildah, "from", "scratch").strip()
    run(*buildah, "add", base, debian_with_python(), "/")
    run(*buildah, "commit", "--rm", base, "localhost/base")
    mounts = (f"--volume={folder}/wheels:/mnt:ro", f"--volume={folder}/pip.conf:/etc/pip.conf:ro")
    built = (f"--file={DEPLOY}/Containerfile", "--build-arg=BASE=localhost/base", f"--tag={IMAGE}")
    run(*buildah, "build", "--isolation=chroot", "--pull-never", *mounts, *built, root)
    run(*buildah, "push", "--disable-compression", IMAGE, f"oci-archive:{folder}/image.tar:{IMAGE}")
    shutil.rmtree(folder / "storage")
    yield folder / "image.tar"
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def lab(image):
    with real.booted(Spec(OLD, 3, 1, upgrade_to=HOPS)) as lab:
        shutil.copy(image, lab.binaries_dir / "release")
        for node in real.control_planes(lab):
            url = f"{lab.binaries_url}/release/{image.name}"
            lab.ssh(node, f"curl -sSf {url} | ctr -n k8s.io images import -")
        arguments = [f"--binaries={lab.binaries_url}", "--waive=SystemVerification"]
        values = json.dumps({"image": IMAGE, "args": arguments})
        install = ("install", "kubehop", CHART, OURS[0], "--create-namespace", "--wait")
        home = {"HOME": str(lab.folder)}
        with real.without_sshd(lab):
            try:
                output(lab.run(helm(), *install, "--values=-", stdin=values, env=home), "helm")
                yield lab
            finally:
                print(lab.run("kubectl", "describe", "pods", *OURS).stdout)
                print_log(lab)


def print_log(lab):
    print(lab.run("kubectl", "logs", *OURS, "--tail=-1", "--request-timeout=10s").stdout)


def files(lab):
    digests = "sha256sum /etc/kubernetes/manifests/* /var/lib/kubelet/config.yaml 2>&1 || :"
    return [real.on_console(lab, node, digests) for node in lab.nodes]


def test_a_blocker_shows_as_stalled_and_nothing_changes(lab):
    before = files(lab)
    lab.kubectl("run", "bare", "--image=registry.k8s.io/pause:3.10")
    lab.kubectl("wait", "--for=condition=Ready", "pod/bare", "--timeout=2m")
    declare(lab, **SPEC, approval="automatic")
    lab.kubectl("wait", "--for=condition=Stalled", CLUSTER, "--timeout=10m")
    assert "[BarePod]" in status(lab)["awaiting"]["what"]
    first = status(lab)["plan"]["findings"][0]
    assert (first["check"], first["subject"]) == ("BarePod", "default/bare")
    assert files(lab) == before
    assert "Blocked" in lab.kubectl("get", "events", "--field-selector=type=Warning")


def test_two_minors_and_a_setting_from_one_approval_though_its_pod_is_deleted(lab):
    declare(lab, **SPEC)
    lab.kubectl("delete", "pod/bare", "--grace-period=1", "--ignore-not-found")
    plan = await_phase(lab, "AwaitingApproval", seconds=600)["plan"]
    print(plan["summary"])
    declare(lab, **SPEC, approve=plan["digest"])
    # The status is stored every few seconds, so each of these must last or come often.
    delete_the_pod_at(lab, "stopping|waiting for kube-", grace=60)
    delete_the_pod_at(lab, "running kubeadm", grace=60)
    delete_the_pod_at(lab, "draining|restarting|stopping", grace=1)

    def pending():
        assert status(lab).get("phase") not in ("Failed", "AwaitingApproval"), status(lab)
        ready = lab.run("kubectl", "wait", "--for=condition=Ready", CLUSTER, "--timeout=20s")
        return "the condition Ready" if ready.returncode else None

    wait_for(pending, seconds=2400)
    assert (status(lab)["version"], real.cordoned(lab)) == (HOPS[-1], [])
    versions = "for p in $(pidof kubelet kube-apiserver); do /proc/$p/exe --version; done"
    said = "".join(real.on_console(lab, node, versions) for node in lab.nodes)
    assert said.split()[1::2] == [f"v{HOPS[-1]}"] * 7
    for node in real.control_planes(lab):
        flags = real.on_console(lab, node, "cat /proc/$(pidof kube-apiserver)/cmdline")
        assert "--profiling=false" in flags


def delete_the_pod_at(lab, awaited, grace):
    def pending():
        now = status(lab)
        assert now.get("phase") not in ("Failed", "Ready", "AwaitingApproval"), now
        is_there = now.get("progress") and re.search(awaited, now["awaiting"]["what"])
        return None if is_there else awaited

    wait_for(pending, seconds=1200, pause=1.5)
    print_log(lab)  # It goes with the pod.
    print(f"deleting the operator's pod at {status(lab).get('awaiting')}")
    deleting = ("kubectl", "delete", "pods", *OURS, f"--grace-period={grace}")
    wait_for(lambda: lab.run(*deleting).stderr or None, seconds=120)


def test_a_backup_from_a_nodes_disk_is_sound(lab):
    kept = lab.folder / "machines/cp2" / layout.BACKUPS.lstrip("/")
    real.kubehop(lab, "backup", "verify", min(kept.iterdir()))


def test_idle_it_has_no_node_pod(lab):
    wait_for(lambda: ", ".join(real.node_pods(lab)) or None, seconds=240, pause=2)
    [pod] = json.loads(lab.kubectl("get", "pods", *OURS, "-o", "json"))["items"]
    proxy = f"/api/v1/namespaces/kubehop/pods/{pod['metadata']['name']}:8080/proxy/metrics"
    metrics = dict(line.rsplit(" ", 1) for line in lab.kubectl("get", "--raw", proxy).splitlines())
    assert metrics['kubehop_phase{phase="Ready"}'] == "1.0"
    assert float(metrics["process_resident_memory_bytes"]) < 150e6
