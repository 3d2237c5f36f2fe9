"""Read the joining machine and its model. Nothing is changed."""

import ipaddress
import re
from functools import partial
from pathlib import PurePosixPath

from msgspec.structs import replace

from kubehop.checks.files import other_pods
from kubehop.diff.pods import flags
from kubehop.errors import RefusedError
from kubehop.facts.endpoints import advertised, cri_socket, etcd_data_folder, host_of
from kubehop.goals.join.adapt import Adapter
from kubehop.goals.join.blueprint import (
    Blueprint,
    Candidate,
    describes_one_node,
    is_kubelets_own,
    is_manifest,
    own_credentials,
    shared_keys,
)
from kubehop.host.collect import whole_files
from kubehop.host.inspect import inspect
from kubehop.host.job import follow_job
from kubehop.host.scripts import script
from kubehop.host.transport import Host
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.layout import ETCD, STATIC_PODS
from kubehop.model.planning.restore import Files, Need
from kubehop.observe.access import Access
from kubehop.observe.nodes import DEFAULT_PKI
from kubehop.observe.restore.cluster import look_at, read_installed
from kubehop.observe.restore.needed_files import with_needed_files
from kubehop.plan.restore.needed_files import needs_of

_MODES = 'stat -L -c "%a %u:%g %n" -- "$@"'
_NODE_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?")


async def read_blueprint(access: Access, snapshot: Snapshot, host: Host, model: Node) -> Blueprint:
    pki = pki_of(snapshot, model)
    candidate = await _read_candidate(access, host, model, pki)
    renames = {model.name: candidate.name} | {a: b for a, b in candidate.addresses.items() if b}
    adapter = Adapter(renames, str(snapshot.cluster_configuration.get("controlPlaneEndpoint")))
    files, needs = await _read_model(access.host(model), model, pki)
    sibling = next(
        (each for each in snapshot.nodes if is_sibling(each, model) and each.machine), None
    )
    theirs = await whole_files(access.host(sibling), files) if sibling else {}
    own = describes_one_node(model, files)
    copies = {
        path: adapter.file(file, theirs.get(path), path in own) for path, file in files.items()
    }
    unknown = (path for path in files if path not in own and path not in theirs)
    unadapted = tuple(path for path in unknown if adapter.names_the_model(files[path]))
    places = {layout.KUBELET_CONF, *(need.path for need in needs)}
    if data := etcd_data_folder(model):
        places.add(f"{data}/member")
    present, folders = await look_at(host, places), await _read_folders(access.host(model), files)
    return Blueprint(candidate, model, adapter, copies, needs, present, unadapted, folders)


def pki_of(snapshot: Snapshot, model: Node) -> str:
    return snapshot.certificates_dir if model.control_plane else DEFAULT_PKI


def is_sibling(node: Node, model: Node) -> bool:
    return node.name != model.name and node.control_plane == model.control_plane and node.ready


async def _read_candidate(access: Access, host: Host, model: Node, pki: str) -> Candidate:
    if (machine := await inspect(host, pki)).job:
        access.working(host.name, "waiting for an earlier run's job")
        await follow_job(host, lambda _: None)
        machine = await inspect(host, pki)
    installed = await read_installed(host, machine)
    theirs = [model.address or "", *model.kubelet_flag("--node-ip").split(",")]
    theirs += [advertised(model)[0]] if model.control_plane else []
    own_urls = flags(model.document(ETCD) or {}, ETCD)
    for flag in ("--initial-advertise-peer-urls", "--advertise-client-urls"):
        theirs += map(host_of, own_urls.get(flag, "").split(","))
    asked = [address for address in dict.fromkeys(theirs) if _is_address(address)]
    hostname, *found = (await host.run(script("candidate"), *asked)).text.split("\n")
    if not _NODE_NAME.fullmatch(name := hostname.lower()) or name == "localhost":
        raise RefusedError(
            f"{host.name}: its host name, {hostname[:80]!r}, cannot name a Node. Set another with "
            "`hostnamectl set-hostname`."
        )
    own = (address if _is_address(address) else "" for address in [*found, *[""] * len(asked)])
    addresses = dict(zip(asked, own, strict=False))
    return Candidate(name, installed.arch, machine, installed.kubelet, addresses)


async def _read_model(host: Host, model: Node, pki: str) -> tuple[Files, tuple[Need, ...]]:
    """Fetch the model's files, without its own certificates, and list the paths that they use."""
    assert model.machine
    personal = set(own_credentials(model, pki))

    def all_needs(files: Files) -> list[Need]:
        # For a worker, a restore leaves out the files that its kubelet's config names.
        return needs_of(replace(model, control_plane=True), files)

    def to_copy(files: Files) -> list[Need]:
        needs = (each for each in all_needs(files) if each.role in ("input", "folder"))
        return [each for each in needs if each.path not in personal and not is_kubelets_own(each)]

    # A forgotten copy of one of kubeadm's manifests stays behind.
    pods = {path for path, (_, name), _ in other_pods(model.machine) if name not in STATIC_PODS}
    pods.update(map(layout.path_of, STATIC_PODS))
    inspected = {path for path in model.machine.files if path in pods or not is_manifest(path)}
    inspected.discard(layout.RENEWAL)
    first = await whole_files(host, [*inspected, layout.KUBELET_CONF, *shared_keys(model, pki)])
    files = await with_needed_files(first, to_copy, partial(whole_files, host))
    needs = [each for each in all_needs(files) if each.path not in personal]
    needs.append(Need(cri_socket(model).removeprefix("unix://"), "the kubelet", "host", "socket"))
    if resolver := (model.document(layout.KUBELET) or {}).get("resolvConf"):
        needs.append(Need(str(resolver), "the kubelet's resolvConf", "host", "file"))
    # A mounted folder may hold the model's own keys, and its manifests are only those inspected.
    kept = {
        path: file
        for path, file in files.items()
        if path not in personal
        and not path.startswith(f"{layout.KUBELET_PKI}/")
        and (not is_manifest(path) or path in first)
    }
    return kept, tuple(needs)


async def _read_folders(host: Host, files: Files) -> str:
    """A file may be readable by all, and be private only by its folder."""
    folders = sorted({str(each) for path in files for each in PurePosixPath(path).parents})
    return (await host.run(_MODES, *folders)).text


def _is_address(text: str) -> bool:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return False
    return not (address.is_unspecified or address.is_loopback)
