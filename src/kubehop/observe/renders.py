"""Run each release's kubeadm in a sandbox, to learn what it writes for this cluster."""

import asyncio
from collections.abc import Collection, Mapping, Sequence

import msgspec
from msgspec.structs import replace

from kubehop import yamlio
from kubehop.concurrently import concurrently
from kubehop.config.empty_fields import with_placeholders, without_placeholders
from kubehop.diff.merge import apply_edits
from kubehop.errors import RefusedError
from kubehop.facts.versions import likely_writers, stored_version, without_workers
from kubehop.kubeadm.node_config import config_documents
from kubehop.kubeadm.render import objects_in, render
from kubehop.model.cluster.snapshot import Node, Render, Rendered, Snapshot
from kubehop.model.difference import Difference
from kubehop.model.layout import ETCD, KUBELET, STATIC_PODS
from kubehop.model.planning.plan import Addon
from kubehop.model.value import Document
from kubehop.model.version import Version
from kubehop.observe.access import Access
from kubehop.plan.edits.find import recorded_patches, subjects
from kubehop.plan.settings.unfinished import settings_in_play

# kubeadm creates etcd's data folder, which the read-only sandbox allows only here.
_SCRATCH_DATA = "/run/kubehop/etcd-data"
_DATA_DIR = ("etcd", "local", "dataDir")


async def with_renders(
    access: Access, snapshot: Snapshot, addons: Mapping[str, Addon], hops: Collection[Version] = ()
) -> Snapshot:
    """Add a render by the kubeadm of each hop, and by each that may have written a file."""
    stored = stored_version(snapshot)
    required, helpful = {stored, *hops}, set()
    planes = without_workers(snapshot)
    for node, target in subjects(snapshot, addons):
        writers = likely_writers(planes, node, target)
        if len(writers) == 1:
            required |= set(writers)
        helpful |= set(writers)

    async def attempt(version: Version) -> Render | None:
        try:
            return await Renderer(access, snapshot, version).everything()
        except RefusedError:
            if version in required:
                raise
            return None

    versions = sorted(required | helpful)
    access.working("", f"rendering with kubeadm {', '.join(map(str, versions))}")
    attempts = zip(versions, await concurrently(map(attempt, versions)), strict=True)
    unfinished = [
        await Renderer(access, snapshot, stored, each.cluster, each.kubelet).everything()
        for each in settings_in_play(snapshot)
    ]
    renders = {version: each for version, each in attempts if each}
    return replace(snapshot, renders=renders, unfinished=tuple(unfinished))


class Renderer:
    """Renders with one kubeadm, from the stored configuration unless another is given."""

    def __init__(
        self,
        access: Access,
        snapshot: Snapshot,
        version: Version,
        cluster: Document | None = None,
        kubelet: Document | None = None,
    ) -> None:
        self._access, self._snapshot, self._version = access, snapshot, version
        self._cluster = cluster or snapshot.cluster_configuration
        self._kubelet = kubelet or snapshot.kubelet_configuration
        self._lead = snapshot.control_planes[0]
        self._kubeadms: dict[str, asyncio.Future[str]] = {}

    async def everything(self) -> Render:
        nodes = [node for node in self._snapshot.nodes if node.machine]
        await concurrently(map(self.kubeadm, self._snapshot.control_planes))
        (objects, images), manifests, kubelets = await asyncio.gather(
            self._objects(),
            concurrently(map(self._manifests, self._snapshot.control_planes)),
            self._kubelet_configs(nodes),
        )
        files = {node.name: {KUBELET: kubelets[node.name]} for node in nodes}
        for node, own in zip(self._snapshot.control_planes, manifests, strict=True):
            files[node.name] |= own
        return Render(files, objects, images)

    async def kubeadm(self, node: Node) -> str:
        if node.name not in self._kubeadms:
            finding = self._access.cache.find(
                self._access.host(node), node, self._version, "kubeadm"
            )
            self._kubeadms[node.name] = asyncio.ensure_future(finding)
        return await self._kubeadms[node.name]

    async def manifests(self, node: Node, patches: Mapping[str, str]) -> dict[str, str]:
        """Render a node's manifests with those patches, by component."""
        local = (self._cluster.get("etcd") or {}).get("local") or {}
        external = (self._cluster.get("etcd") or {}).get("external")
        moved = [] if external else [Difference(_DATA_DIR, "", None, _SCRATCH_DATA)]
        files = await self._run(node, "manifests", apply_edits(self._cluster, moved), (), patches)
        texts = {part: files[name] for part in STATIC_PODS if (name := f"{part}.yaml") in files}
        if ETCD in texts:
            texts[ETCD] = texts[ETCD].replace(
                _SCRATCH_DATA, local.get("dataDir") or "/var/lib/etcd"
            )
        return texts

    async def _manifests(self, node: Node) -> dict[str, Rendered]:
        recorded = recorded_patches(node)
        plain = await self.manifests(node, recorded)
        patched = await self.manifests(node, recorded | self._snapshot.patches)
        bare = await self.manifests(node, {}) if recorded else {}
        return {part: Rendered(plain[part], patched[part], bare.get(part, "")) for part in plain}

    async def _kubelet_configs(self, nodes: Sequence[Node]) -> dict[str, Rendered]:
        """Render each node's kubelet config. Equal inputs are rendered once, on the first node."""
        configs, kubelet = {}, with_placeholders(self._kubelet)
        for node in nodes:
            resolved = bool(node.machine and node.machine.resolved)
            texts, recorded = [], recorded_patches(node)
            layers = [recorded, recorded | self._snapshot.patches]
            for patches in [*layers, {}] if recorded else layers:
                own = {name: text for name, text in patches.items() if name.startswith(KUBELET)}
                files = await self._run(
                    self._lead, "kubelet", self._cluster, [kubelet], own, resolved
                )
                texts.append(without_placeholders(files["config.yaml"]))
            configs[node.name] = Rendered(*texts)
        return configs

    async def _objects(self) -> tuple[dict[str, Rendered], tuple[str, ...]]:
        enabled = [
            Difference((section, "disabled"), "", True, None) for section in ("dns", "proxy")
        ]
        cluster = apply_edits(self._cluster, enabled)
        extra = [self._snapshot.kubelet_configuration]
        given = self._snapshot.patches.items()
        own = {name: text for name, text in given if not name.startswith((*STATIC_PODS, KUBELET))}
        runs = [await self._run(self._lead, "objects", cluster, extra, each) for each in ({}, own)]
        plain, patched = (objects_in(files["dry-run.txt"]) for files in runs)
        objects = {key: Rendered(plain[key], patched[key]) for key in plain}
        return objects, tuple(runs[0]["images.txt"].split())

    async def _run(
        self,
        node: Node,
        what: str,
        cluster: Document,
        extra: Sequence[Document],
        patches: Mapping[str, str],
        resolved: bool = False,
    ) -> dict[str, str]:
        # By what kubeadm is given, so that storing a hop's version calls for no new render.
        given = config_documents(cluster, node, self._version, extra, bool(patches))
        inputs = msgspec.json.encode([given, patches], order="sorted")
        key = (node.name, self._version, what, inputs, resolved)
        if key not in self._access.rendered:
            config = yamlio.dump(*given)
            host, kubeadm = self._access.host(node), await self.kubeadm(node)
            self._access.rendered[key] = await render(
                host, kubeadm, what, config, patches, resolved
            )
        return self._access.rendered[key]
