"""etcd's JSON gateway on each control-plane node."""

import base64
import hashlib
import json
from dataclasses import dataclass

from kubehop.model.layout import ETCD

MIB = 2**20


@dataclass
class Member:
    id: str
    size: int = 600 * MIB
    used: int = 40 * MIB


class Etcd:
    def __init__(self, ids):
        self.members = {node: Member(id) for node, id in ids.items()}
        self.leader = next(iter(ids))
        """The name of the leader's node."""

    def elect(self, running):
        if running and self.leader not in running:
            self.leader = running[0]


def answer(cluster, machine, path, body):
    """Return the gateway's answer. As in the real one, a 64-bit number is a string."""
    etcd = cluster.etcd
    member = etcd.members[machine.name]
    header = {"header": {"member_id": member.id, "revision": str(cluster.api.revision)}}
    match path:
        case "/health":
            return {"health": "true", "reason": ""}
        case "/v3/maintenance/status":
            return header | {
                "version": machine.processes[ETCD].version,
                "leader": etcd.members[etcd.leader].id,
                "dbSize": str(member.size),
                "dbSizeInUse": str(member.used),
            }
        case "/v3/cluster/member/list":
            members = [{"ID": each.id, "name": node} for node, each in etcd.members.items()]
            return header | {"members": members}
        case "/v3/maintenance/transfer-leadership":
            assert etcd.leader == machine.name, "only the leader can hand over"
            [etcd.leader] = (n for n, each in etcd.members.items() if each.id == body["targetID"])
            cluster.changed(f"{machine.name}: hand over etcd's leadership")
            return header
        case "/v3/maintenance/defragment":
            member.size = member.used
            cluster.changed(f"{machine.name}: defragment etcd")
            return header
        case "/v3/maintenance/snapshot":
            database = json.dumps(cluster.api.objects).encode()
            cluster.changed(f"{machine.name}: take an etcd snapshot")
            blob = base64.b64encode(database + hashlib.sha256(database).digest())
            return {"result": {"blob": blob.decode()}}
    raise AssertionError(f"the etcd in memory does not serve {path}")
