"""The cluster as it will be once the steps that are planned so far have run."""

import hashlib
from collections.abc import Mapping

from msgspec.structs import replace

from kubehop.facts.versions import marker_of, running, stored_version
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.planning.plan import Addon
from kubehop.model.planning.route import Versions
from kubehop.model.planning.steps import Install, Write
from kubehop.model.version import Version
from kubehop.plan.edits.find import Key, Tracked


class PlannedState:
    """Starts as the snapshot. Whoever plans a step records its effect here, for later steps."""

    def __init__(self, snapshot: Snapshot, tracked: Mapping[Key, Tracked], proxy: Addon) -> None:
        self.documents = {key: each.live for key, each in tracked.items()}
        """By node and target, each manifest, kubelet config and API object."""
        self.running = {node.name: running(node) for node in snapshot.nodes}
        self.markers = {node.name: marker_of(node) for node in snapshot.control_planes}
        self.cordoned = {node.name for node in snapshot.nodes if node.cordoned_by_us}
        """The nodes that kubehop has cordoned, and so must uncordon."""
        self.stored = stored_version(snapshot)
        """The version in kubeadm-config."""
        self.switches: dict[str, bool] = {}
        """By section of kubeadm-config, the `disabled` field that an earlier step sets."""
        self.proxy = proxy.version if proxy.state == "managed" else None
        """The version of kube-proxy, if kubeadm manages it."""
        self._texts: dict[Key, str | None] = {}
        self._binaries: dict[Key, Version] = {}

    @property
    def versions(self) -> Versions:
        return Versions(tuple(self.running.values()), self.proxy, self.stored)

    def move(self, node: str, **versions: Version) -> None:
        """Record new versions of a node's components, as in `move("w1", kubelet=version)`."""
        self.running[node] = replace(self.running[node], **versions)

    def text(self, node: Node, path: str) -> str | None:
        return self._texts.get((node.name, path), node.text(path))

    def write(self, node: Node, path: str, text: str | None, mode: int) -> Write:
        """Record a write. The node refuses it if the file has changed since planning."""
        file = node.machine.files.get(path) if node.machine else None
        expected = file.digest if file else "absent"
        if (node.name, path) in self._texts:
            expected = digest(self._texts[node.name, path])
        self._texts[node.name, path] = text
        ours = path.startswith(f"{layout.HOME}/")
        return Write(path, text, digest(text), None if ours else expected, mode)

    def install(self, node: Node, name: str, version: Version) -> list[Install]:
        """Record the install of a binary, unless the node lacks it or has one at least as new."""
        binary = node.machine.binaries.get(name) if node.machine else None
        present = self._binaries.get((node.name, name), binary.version if binary else None)
        if not binary or (present and present >= version):
            return []
        self._binaries[node.name, name] = version
        return [Install(layout.staged(version, name), binary.path)]


def digest(text: str | None) -> str:
    return "absent" if text is None else hashlib.sha256(text.encode()).hexdigest()
