"""Put binaries and images on the nodes. Nothing restarts."""

from collections.abc import Sequence

from kubehop.concurrently import concurrently
from kubehop.errors import RefusedError
from kubehop.facts.endpoints import cri_socket
from kubehop.facts.versions import running
from kubehop.host.installers.manager import Manager
from kubehop.host.scripts import script
from kubehop.host.transport import last_lines
from kubehop.kubeadm.node_config import node_config
from kubehop.model import layout
from kubehop.model.planning import checks
from kubehop.model.planning.steps import Staging
from kubehop.model.value import Document
from kubehop.steps.context import Run

_PULL_SECONDS = 1800


async def stage(run: Run, stages: Sequence[Staging], cluster: Document | None = None) -> None:
    """Put binaries, images and packages on all nodes at once.

    `cluster` is the ClusterConfiguration that names the images, if the stored one does not.
    """
    cluster = cluster or run.snapshot.cluster_configuration
    await concurrently(_stage(run, each, cluster) for each in stages)


async def _stage(run: Run, step: Staging, cluster: Document) -> None:
    access, node = run.access, run.nodes[step.node]
    host = access.host(node)
    access.working(node.name, f"staging {step.version}")

    async def fetch(name: str) -> None:
        await access.cache.stage(host, node, step.version, name)
        if name == "kubeadm":
            await pull(run, step, cluster)

    await concurrently(map(fetch, step.binaries))
    if "kubeadm" not in step.binaries:
        await pull(run, step, cluster)
    await _download_packages(run, step)
    access.done(node.name, f"{step.version} is staged")


async def _download_packages(run: Run, step: Staging) -> None:
    node = run.nodes[step.node]
    for packages in step.packages:
        manager = Manager(run.access.host(node), packages.manager)
        await manager.download(packages)
        if not packages.kubelet:
            continue
        if lost := await manager.keep_installed(packages, running(node).kubelet):
            problem = f"{', '.join(lost)} cannot be downloaded any more"
            run.access.warn(node.name, f"{problem}: a rollback restores only the kubelet's file")


async def pull(run: Run, step: Staging, cluster: Document) -> None:
    """Have the node hold the step's images."""
    if not step.images:
        return
    node = run.nodes[step.node]
    host, config = run.access.host(node), node_config(cluster, node, step.version)
    kubeadm = layout.staged(step.version, "kubeadm")
    if "kubeadm" not in step.binaries:
        kubeadm = await run.access.cache.find(host, node, step.version, "kubeadm")
    result = await host.run(
        script("kubeadm/pull"),
        *(kubeadm, cri_socket(node), *step.images),
        stdin=config.encode(),
        timeout=_PULL_SECONDS,
        check=False,
    )
    if result.status:
        problem = f"The images of {step.version} cannot be pulled: {last_lines(result.stderr, 3)}"
        if not run.waives(checks.IMAGE_PULL.name):
            raise RefusedError(
                f"{node.name}: {problem}\nCheck the registry. If the node holds them already, "
                "pass --waive ImagePull."
            )
        run.access.warn(node.name, problem)
