"""Which upkeep of the hosts the spec still asks for."""

from typing import Literal

from kubehop.facts.pools import is_external
from kubehop.facts.rotation import REQUESTS_ENTRY
from kubehop.facts.upkeep import containerd_version
from kubehop.kube.client import Api
from kubehop.kube.nodes import list_nodes
from kubehop.model import layout
from kubehop.model.planning.request import Upkeep
from kubehop.model.records import Requests, read_record
from kubehop.model.value import to_json
from kubehop.model.version import Version
from kubehop.observe.access import Access
from kubehop.operator.spec import HostsSpec

_PATH = layout.api_path(layout.REBOOT)
_SUBJECT = "reboot"


async def upkeep_due(access: Access, hosts: HostsSpec) -> Upkeep | None:
    """Ask the API alone, so that a round with nothing to do starts no pod."""
    runtime = Version.parse(hosts.runtime) if hosts.runtime else None
    if runtime:
        nodes = (n for n in await list_nodes(access.api) if not is_external(n, access.pools))
        if all(containerd_version(node) == runtime for node in nodes):
            runtime = None
    reboot: Literal["never", "if-needed", "always"] = "never"
    if hosts.reboot and hosts.reboot != await _last_reboot(access.api):
        reboot = "if-needed" if hosts.only_if_needed else "always"
    upkeep = Upkeep(runtime, reboot=reboot, occasion=f"operator-{hosts.reboot}")
    return upkeep if upkeep.description else None


async def note_reboot(api: Api, request: str) -> None:
    """Store that the request is met, so that it does not reboot a node that joins later."""
    await api.ensure(layout.api_path("configmap"), {"metadata": {"name": _PATH.split("/")[-1]}})
    text = to_json(Requests({_SUBJECT: request})).decode()
    await api.patch(_PATH, {"data": {REQUESTS_ENTRY: text}})


async def _last_reboot(api: Api) -> str:
    text = ((await api.find(_PATH) or {}).get("data") or {}).get(REQUESTS_ENTRY)
    return read_record(text, Requests, layout.REBOOT).done.get(_SUBJECT, "") if text else ""
