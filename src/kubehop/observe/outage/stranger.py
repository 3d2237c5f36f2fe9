"""Read a machine that no Node describes. Its certificates tell which node it is."""

import posixpath
from contextlib import suppress

from msgspec.structs import replace

from kubehop.diff.pods import flags, host_path
from kubehop.errors import InputError, RefusedError
from kubehop.facts.endpoints import advertised
from kubehop.host.inspect import inspect
from kubehop.host.transport import last_lines
from kubehop.model import layout
from kubehop.model.cluster.machine import Machine
from kubehop.model.cluster.snapshot import Node, parsed
from kubehop.model.layout import APISERVER, STATIC_PODS
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.observe.access import Access
from kubehop.observe.nodes import DEFAULT_PKI, probed, require_identity
from kubehop.observe.restore.cluster import read_installed


async def read_stranger(
    access: Access, lead: str, address: str | None
) -> tuple[Node, list[Finding]]:
    """Return the control-plane node behind a host, and what is wrong with its manifests.

    It refuses a machine that does not have the kubeconfig's CA.
    """
    host = access.reach(lead, address)
    machine, findings = _without_broken_manifests(await inspect(host, DEFAULT_PKI), lead)
    installed = await read_installed(host, machine)
    if not installed.kubelet or not installed.arch:
        raise RefusedError(f"{lead} has no kubelet, so it is no node.")
    node = Node(lead, True, address, installed.arch, {}, installed.kubelet, False, False, False, "")
    if (pki := pki_of(replace(node, machine=machine))) != DEFAULT_PKI:
        machine, findings = _without_broken_manifests(await inspect(host, pki), lead)
    if kubelet := machine.certificates.get("kubelet.conf"):
        node = replace(node, name=last_lines(kubelet.subject.removeprefix("system:node:"), 1))
    require_identity(node, machine, access.api.session.authority)
    if "apiserver" not in machine.certificates:
        raise RefusedError(f"{lead} is a worker.")

    access.known_as.setdefault(node.name, access.transport.host(lead, address))
    access.given_up.discard(node.name)
    node = replace(node, machine=machine)
    with suppress(RefusedError):
        node = replace(node, address=advertised(node)[0])
    return await probed(access, node), findings


def pki_of(node: Node) -> str:
    """Return the folder of a node's certificates, as its API server's manifest shows it."""
    manifest = node.document(APISERVER) or {}
    named = flags(manifest, APISERVER).get("--kubelet-client-certificate", "")
    return posixpath.dirname(host_path(manifest, APISERVER, named) or "") or DEFAULT_PKI


def _without_broken_manifests(machine: Machine, name: str) -> tuple[Machine, list[Finding]]:
    """Leave out the manifests that cannot be read, as the kubelet does."""
    files, findings = dict(machine.files), []
    for part in STATIC_PODS:
        if file := files.get(path := layout.path_of(part)):
            try:
                parsed(file.text, f"{name}:{path}", "Pod")
            except InputError as error:
                del files[path]
                fix = "The kubelet starts the pod once the file is correct."
                findings.append(checks.COMPONENT_DOWN.warning(f"{part} on {name}", str(error), fix))
    return replace(machine, files=files), findings
