"""Get a node ready for another containerd, and give upkeep.sh the inputs for the move."""

import asyncio
import hashlib
import posixpath
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from kubehop import yamlio
from kubehop.concurrently import concurrently
from kubehop.config.containerd import keeping
from kubehop.errors import RefusedError
from kubehop.facts.endpoints import cri_socket, kubelet_probes
from kubehop.facts.upkeep import upkeep_by_node
from kubehop.host.job import Inputs, file_inputs, one_per_line
from kubehop.host.mirror.client import Mirror
from kubehop.host.mirror.containerd import read_programs
from kubehop.host.runtime import SCRIPTS, read_runtime
from kubehop.host.scripts import script
from kubehop.host.transport import Host, last_lines
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node
from kubehop.model.planning import checks
from kubehop.model.planning.plan import Hop
from kubehop.model.planning.steps import Install, Write
from kubehop.model.version import Version
from kubehop.steps.context import Run

_TRANSFER_SECONDS = 1800
_PROOF = "kubehop-proof"
_archives: WeakKeyDictionary[Mirror, dict[str, asyncio.Future[dict[str, bytes]]]] = (
    WeakKeyDictionary()
)
"""By architecture, for as long as a command's connections last."""


async def try_runtimes(run: Run, hops: Sequence[Hop]) -> None:
    """Stage it on one node of each kind, so that a refusal comes before anything has changed."""
    moves = {name: each.runtime for name, each in upkeep_by_node(hops).items() if each.runtime}
    nodes = [run.nodes[name] for name in moves]
    runtimes = await concurrently(read_runtime(run.access.host(n), cri_socket(n)) for n in nodes)
    kinds = {
        (node.arch, runtime._replace(deprecations=())): node
        for node, runtime in zip(nodes, runtimes, strict=True)
    }
    await concurrently(stage_runtime(run, node, moves[node.name]) for node in kinds.values())


async def stage_runtime(run: Run, node: Node, version: Version) -> Inputs:
    """Download it, and let it read the config. Nothing that runs is touched."""
    host = run.access.host(node)
    run.access.working(node.name, f"staging containerd {version}")
    present = await read_runtime(host, cri_socket(node))
    await _call(host, "fetch", present.manager, present.package, str(version))
    folder, installs = posixpath.dirname(present.program), []
    for name, data in ({} if present.manager else await _programs(run, node, version)).items():
        staged = f"{layout.RUNTIME}/new{folder}/{name}"
        sending = (script("fetch"), "receive", staged, hashlib.sha256(data).hexdigest())
        await host.run(*sending, stdin=data, timeout=_TRANSFER_SECONDS)
        installs.append(Install(staged, f"{folder}/{name}"))

    config = keeping(present.config, f"{node.name}:{present.config_path}", present.pause)
    await _call(host, "try", f"{layout.RUNTIME}/new{present.program}", stdin=config.encode())
    # A package may bring a config of its own, so ours is always laid over it.
    writes = [Write(present.config_path, config, "", None, 0o644)] if config else []
    login = kubelet_probes(node)["node"][0]
    phase = ("--namespace=kube-system", "get", f"pod/{_PROOF}-{node.name}")
    return file_inputs(writes, installs) | {
        "runtime": str(version),
        "manager": present.manager,
        "program": present.program,
        "config-path": present.config_path,
        "proof.yaml": _proof(present.pause, pulls=not run.waives(checks.IMAGE_PULL.name)),
        "probes/proof": one_per_line([login, *phase, "-ojsonpath={.status.phase}"]),
    }


async def _programs(run: Run, node: Node, version: Version) -> dict[str, bytes]:
    known = _archives.setdefault(run.access.mirror, {})
    if node.arch not in known:
        reading = read_programs(run.limits.runtime_archives, version, node.arch)
        known[node.arch] = asyncio.ensure_future(reading)
    return await known[node.arch]


async def _call(host: Host, *arguments: str, stdin: bytes = b"") -> None:
    text = script(*SCRIPTS, "runtime")
    result = await host.run(text, *arguments, stdin=stdin, timeout=_TRANSFER_SECONDS, check=False)
    if result.status:
        raise RefusedError(f"{host.name} was not touched: {last_lines(result.stderr, 6)}")


def _proof(image: str, pulls: bool) -> str:
    """Return a static pod that needs the registry, the runtime and the network plugin."""
    policy = "Always" if pulls else "IfNotPresent"
    container = {"name": _PROOF, "image": image, "imagePullPolicy": policy}
    spec = {"containers": [container], "terminationGracePeriodSeconds": 1}
    metadata = {"name": _PROOF, "namespace": "kube-system"}
    return yamlio.dump({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
