"""`kubehop fetch`, for clusters with no internet."""

import asyncio
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from kubehop.cli.invocation import Invocation, words
from kubehop.cli.options.shared import DEFAULTS, Options
from kubehop.cli.options.usage import NODES, VERSION_CHANGE, uses
from kubehop.errors import InputError
from kubehop.host.mirror.client import DEFAULT, Mirror
from kubehop.kube.node_list import read_nodes
from kubehop.model.planning import checks
from kubehop.model.version import Version
from kubehop.queries.fetch import IMAGES, Fetched, Start, fetch_for_cluster, fetch_route
from kubehop.report.terminal import count, heading


# It fetches for the whole route, which covers any part of it.
@uses(NODES, {"binaries", "via", "workers"}, accepts=VERSION_CHANGE | {"drop_edit"})
def fetch(
    version: str,
    /,
    *,
    out: Path,
    nodes: Path | None = None,
    running: Annotated[str | None, Parameter(name="--from")] = None,
    arch: Annotated[tuple[str, ...], Parameter(negative=(), show_default=False)] = (),
    options: Options = DEFAULTS,
) -> None:
    """Download the binaries that a route needs into a folder, and list its images.

    Example: `kubehop fetch 1.34 --out binaries`

    Example: `kubehop fetch 1.34 --from 1.31.4 --out binaries`

    Parameters
    ----------
    version
        The target, such as 1.34.3. 1.34 means its newest patch.
    out
        The folder, for --binaries later. What it holds already is not fetched again.
    nodes
        Without the cluster, from what `kubectl get nodes -o json` printed.
    running
        Without the cluster, from the exact version that it runs.
    arch
        The nodes' architectures, with --from. Default: amd64.
    """
    run = Invocation(options)
    request = run.request(version)
    if nodes and running:
        raise InputError("--nodes and --from both say what the cluster runs. Leave one out.")
    if arch and not running:
        raise InputError("--arch goes with --from. Otherwise the nodes tell their architectures.")

    async def without_cluster(start: Start) -> Fetched:
        async with Mirror(run.options.binaries or DEFAULT) as mirror:
            return await fetch_route(mirror, start, request, out, run.progress)

    if nodes:
        start = Start.of_nodes(read_nodes(nodes))
    elif running:
        start = Start.of_version(Version.parse(running), words(arch) or ("amd64",))
    if nodes or running:
        with run.progress:
            fetched = asyncio.run(without_cluster(start))
    else:
        fetched = run.on_cluster(lambda access: fetch_for_cluster(access, request, out))

    route = " to ".join(map(str, fetched.versions))
    run.report(
        fetched,
        [
            f"{out} holds {count(len(fetched.files), 'file')} for {route}, on "
            f"{', '.join(fetched.architectures)}. Use it with --binaries.",
            "It holds no debs or rpms. A node whose kubelet is a package needs a repository that "
            f"it can reach, or --waive {checks.PACKAGED_KUBELET.name}.",
            *heading(f"Images that the nodes must be able to pull, also in {out / IMAGES}"),
            *(f"  {image}" for image in fetched.images),
        ],
    )
