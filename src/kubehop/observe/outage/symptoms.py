"""What a control-plane node shows of why it does not serve: full disks and last log lines."""

from kubehop.checks.outage import Symptoms, stopped_parts
from kubehop.errors import RefusedError
from kubehop.facts.endpoints import etcd_data_folder
from kubehop.host.facts import read_facts
from kubehop.host.scripts import script, unpack
from kubehop.host.transport import last_lines
from kubehop.model.cluster.environment import DiskUse
from kubehop.model.cluster.snapshot import Node
from kubehop.observe.access import Access


async def read_symptoms(access: Access, node: Node) -> Symptoms:
    host = access.host(node)
    folders: dict[DiskUse, str] = {"kubelet": node.kubelet_flag("--root-dir") or "/var/lib/kubelet"}
    if data := etcd_data_folder(node):
        folders["etcd"] = data
    try:
        facts, _ = await read_facts(host, folders, sockets=(), names=())
        logs = unpack((await host.run(script("last_words"), *stopped_parts(node))).stdout)
    except RefusedError as error:
        access.warn(node.name, f"its disks and logs could not be read: {error}")
        return Symptoms((), {})
    return Symptoms(facts.disks, {part: last_lines(text, 3) for part, text in logs.items()})
