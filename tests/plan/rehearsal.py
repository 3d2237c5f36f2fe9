"""Do a plan's steps to a snapshot, and hold each against the promises.

It asks the planner nothing: the phase tree and the skew policy are written out again here.
"""

import json

from msgspec.structs import replace

from kubehop import yamlio
from kubehop.model import layout
from kubehop.model.layout import APISERVER, CONTROLLER_MANAGER, ETCD, KUBELET, SCHEDULER
from kubehop.model.planning.steps import Backup, Confirm, Roll, Swap, SwitchAddons, Update, Workers
from kubehop.model.version import Version
from tests.plan.example import (
    node_of,
    with_file,
    with_machine,
    with_manifest,
    with_node,
    with_object,
    with_stored,
)

WRITTEN_BY = {
    layout.path_of(ETCD): "control-plane/etcd",
    layout.path_of(APISERVER): "control-plane/apiserver",
    layout.path_of(CONTROLLER_MANAGER): "control-plane/controller-manager",
    layout.path_of(SCHEDULER): "control-plane/scheduler",
    layout.KUBELET_CONFIG: "kubelet-config",
    layout.KUBELET_FLAGS: "node/kubelet",
}
KUBEADMS = ("upload-config/kubeadm", "upload-config/kubelet", "bootstrap-token", "post-upgrade")
LEAVES = (
    *("preflight", "stage/binaries", "stage/images", "backup/etcd", "backup/files", "verify"),
    *("control-plane/certs", "addon/coredns", "addon/kube-proxy", "node/drain", "node/uncordon"),
    *WRITTEN_BY.values(),
    *KUBEADMS,
)
HAND_EDITS = {
    ("cp1", layout.path_of(APISERVER)): (
        "--oidc-issuer-url=https://login.example.invalid",
        "--oidc-client-id=kubernetes",
        "--audit-log-path=/var/log/kubernetes/audit.log",
        "mountPath: /var/log/kubernetes\n",
        " path: /var/log/kubernetes\n",
    ),
    ("cp1", layout.path_of(CONTROLLER_MANAGER)): (
        "--cluster-cidr=10.244.0.0/16",
        "--terminated-pod-gc-threshold=500",
    ),
    ("cp3", layout.path_of(CONTROLLER_MANAGER)): ("--allocate-node-cidrs=true",),
    ("w1", layout.path_of(KUBELET)): ("maxPods: 250",),
    ("", layout.COREDNS): ("512Mi",),
    ("", layout.PROXY): ("GOGC",),
}


def image_of(document):
    spec = document["spec"]
    return (spec["template"]["spec"] if "template" in spec else spec)["containers"][0]["image"]


def version_of(document):
    return Version.reported(image_of(document).rpartition(":")[2])


class Rehearsal:
    def __init__(self, snapshot, untouchable=()):
        self.now, self.untouchable = snapshot, untouchable
        self.done = set()
        """Phases that have run, each with its node."""
        self.swaps = []
        self.moments = []
        """Each state in which a kill could leave the cluster, with a name and the swaps so far."""

    def run(self, plan, skipped=()):
        self.skipped, self.backed_up = skipped, False
        self.pulled = {(stage.node, image) for stage in plan.stages for image in stage.images}
        for stage in plan.stages:
            assert not (stage.binaries and "stage/binaries" in skipped)
            assert not (stage.images and "stage/images" in skipped)
            paths = (layout.staged(stage.version, name) for name in stage.binaries)
            self._machine(stage.node, staged=(*self._node(stage.node).machine.staged, *paths))
        self._moment("staging")
        for hop in plan.hops:
            for step in hop.steps:
                self._step(step, hop.version)
        return self.now

    def _step(self, step, version):
        match step:
            case Backup():
                assert step.etcd == ("backup/etcd" not in self.skipped)
                assert step.files == ("backup/files" not in self.skipped)
                self.backed_up = True
            case Swap():
                self._swap(step)
            case Confirm():
                assert self._servers() == {version}
                assert step.first.arguments[:2] == ("upgrade", "apply")
                for each in (step.first, *step.others):
                    self._kubeadm(each)
                for repair in step.repairs:
                    self._update(repair, version)
            case Workers():
                for roll in step.rolls:
                    self._step(roll, version)
            case Roll():
                self._roll(step)
            case Update():
                self._update(step, version)
            case SwitchAddons():
                assert "upload-config/kubeadm" not in self.skipped
                switches = {section: {"disabled": off} for section, off in step.disabled.items()}
                self.now = with_stored(self.now, **switches)
            case _:
                raise AssertionError(step)
        self._check_skew()
        self._moment(f"{type(step).__name__} {getattr(step, 'key', getattr(step, 'node', ''))}")

    def _moment(self, name):
        if not self.moments or self.moments[-1][1] is not self.now:
            self.moments.append((name, self.now, tuple(self.swaps)))

    def _roll(self, roll):
        node = self._node(roll.node)
        if roll.kubeadm:
            self._kubeadm(roll.kubeadm)
        if roll.drain:
            assert "node/drain" not in self.skipped
            if not node.cordoned:
                self.now = with_node(self.now, node.name, cordoned=True, cordoned_by_us=True)
                self._moment(f"cordon {node.name}")
        if roll.swap:
            self._swap(roll.swap)
            if self._node(node.name).kubelet.minor != node.kubelet.minor:
                assert roll.drain or "node/drain" in self.skipped
        if roll.uncordon:
            assert "node/uncordon" not in self.skipped
            assert self._node(node.name).cordoned_by_us
            self.now = with_node(self.now, node.name, cordoned=False, cordoned_by_us=False)
        assert not self._node(node.name).cordoned_by_us or "node/uncordon" in self.skipped

    def _swap(self, swap):
        name = swap.node
        if self._node(name).control_plane:
            assert self.backed_up or {"backup/etcd", "backup/files"} <= set(self.skipped)
        if swap.renew:
            self._did("control-plane/certs", name)
            self._needs(name, layout.staged(swap.version, "kubeadm"))
        for write in swap.writes:
            self._write(name, write)
            if write.path.startswith(layout.MANIFESTS):
                self._start(swap, write)
            elif write.path in WRITTEN_BY:
                assert swap.kubelet
        self._install(swap)
        if swap.kubelet and swap.kubelet != self._node(name).kubelet:
            self._did("node/kubelet", name)
            assert layout.staged(swap.kubelet, "kubelet") in [i.source for i in swap.installs]
            self.now = with_node(self.now, name, kubelet=swap.kubelet)
            self._process(name, "kubelet", swap.kubelet)
        self.swaps.append((name, swap.restart, swap.kubelet, swap.renew))
        self._moment(f"swap {name}")

    def _start(self, swap, write):
        name, manifest = swap.node, yamlio.load(write.text, write.path)
        part, version = manifest["metadata"]["name"], version_of(manifest)
        assert part in swap.restart
        assert (name, image_of(manifest)) in self.pulled or "stage/images" in self.skipped
        self.now = with_manifest(self.now, name, part, write.text)
        self._process(name, part, version)
        if part == APISERVER:
            server = replace(self._node(name).apiserver, version=version)
            self.now = with_node(self.now, name, apiserver=server)

    def _kubeadm(self, step):
        self._needs(step.node, layout.staged(step.version, "kubeadm"))
        flags = dict(word.partition("=")[::2] for word in step.arguments)
        held = flags.get("--skip-phases", "").split(",")
        assert not {"preflight", "bootstrap-token"} & set(held)
        if self._node(step.node).control_plane:
            assert "addon" in held
            assert flags["--certificate-renewal"] == flags["--etcd-upgrade"] == "false"
        if "apply" not in flags:
            assert self.now.stored_version == step.version
        for phase in KUBEADMS if "apply" in flags else ["post-upgrade"]:
            if phase not in held:
                self._did(phase, step.node)
        if "apply" in flags and "upload-config/kubeadm" not in held:
            self.now = with_stored(self.now, kubernetesVersion=f"v{step.version}")
            self._moment("the version is stored")
        for write in step.writes:
            self._write(step.node, write)
        self._install(step)
        self._moment(f"kubeadm {step.node}")

    def _update(self, step, version):
        assert step.key not in self.untouchable
        assert step.before == self.now.objects.get(step.key, {})
        if addon := next((n for n in ("coredns", "kube-proxy") if step.key.endswith(n)), None):
            self._did(f"addon/{addon}", "")
            assert self._servers() == {version}
        assert all(edit in json.dumps(step.after) for edit in HAND_EDITS.get(("", step.key), ()))
        served = {key: value for key, value in step.before.items() if key == "status"}
        self.now = with_object(self.now, step.key, step.after | served)

    def _write(self, name, write):
        if write.path in WRITTEN_BY:
            self._did(WRITTEN_BY[write.path], name)
            assert write.expected == self._node(name).machine.files[write.path].digest
        assert all(edit in write.text for edit in HAND_EDITS.get((name, write.path), ()))
        self.now = with_file(self.now, name, write.path, write.text)

    def _install(self, step):
        for install in step.installs:
            self._needs(step.node, install.source)
            name = install.source.rpartition("/")[2]
            binary = replace(self._node(step.node).machine.binaries[name], version=step.version)
            self._machine(step.node, binaries={name: binary})

    def _check_skew(self):
        minors = [version.minor for version in self._servers()]
        oldest, newest = min(minors), max(minors)
        assert newest - oldest <= 1
        for node in self.now.nodes:
            assert newest - 3 <= node.kubelet.minor <= oldest
            for part in (CONTROLLER_MANAGER, SCHEDULER) if node.control_plane else ():
                own = node.apiserver.version.minor
                assert own - 1 <= node.machine.processes[part].version.minor <= own
        if layout.PROXY not in self.untouchable:
            assert newest - 3 <= version_of(self.now.objects[layout.PROXY]).minor <= oldest

    def _did(self, phase, name):
        assert phase not in self.skipped, f"{phase} runs on {name}"
        if phase != "post-upgrade" or self._node(name).control_plane:  # A worker has no marker.
            self.done.add((phase, name))

    def _needs(self, name, path):
        assert path in self._node(name).machine.staged

    def _servers(self):
        return {node.apiserver.version for node in self.now.control_planes}

    def _node(self, name):
        return node_of(self.now, name)

    def _machine(self, name, **fields):
        self.now = with_machine(self.now, name, **fields)

    def _process(self, name, part, version):
        process = replace(self._node(name).machine.processes[part], version=version)
        self._machine(name, processes={part: process})
