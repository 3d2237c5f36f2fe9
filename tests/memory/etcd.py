"""etcd's JSON gateway on each control-plane node."""

import base64
import hashlib
import json
import struct
from dataclasses import dataclass

from kubehop.facts.endpoints import host_of
from kubehop.model.layout import ETCD

MIB = 2**20


@dataclass
class Member:
    id: str
    url: str
    learner: bool = False
    started: bool = True
    size: int = 600 * MIB
    used: int = 40 * MIB


class Etcd:
    def __init__(self, places):
        """`places` has each member's ID and address, by node."""
        self.members = {n: Member(id, f"https://{at}:2380") for n, (id, at) in places.items()}
        self.leader = next(iter(places))
        """The name of the leader's node."""
        self.full = False

    def has_quorum(self, running):
        voters = {node for node, member in self.members.items() if not member.learner}
        return len(voters.intersection(running)) > len(voters) / 2

    def listed(self):
        return [
            {
                "ID": each.id,
                "name": node * each.started,
                "peerURLs": [each.url],
                "isLearner": each.learner,
            }
            for node, each in self.members.items()
        ]

    def node_of(self, ident):
        [node] = (node for node, each in self.members.items() if each.id == ident)
        return node

    def elect(self, running):
        for node in self.members.keys() & running:
            self.members[node].started = True
        if running and self.leader not in running:
            self.leader = running[0]


def answer(cluster, machine, path, body):
    """Return the gateway's answer. As in the real one, a 64-bit number is a string."""
    etcd = cluster.etcd
    member = etcd.members[machine.name]
    header = {"header": {"member_id": member.id, "revision": str(cluster.api.revision)}}
    has_quorum = etcd.has_quorum(cluster.working(ETCD))
    match path:
        case "/health" | "/health?exclude=NOSPACE":
            return {"health": "true", "reason": ""}
        case "/v3/maintenance/status":
            return header | {
                "version": machine.processes[ETCD].version,
                "leader": etcd.members[etcd.leader].id if has_quorum else None,
                "errors": [f"memberID:{member.id} alarm:NOSPACE "] if etcd.full else [],
                "dbSize": str(member.size),
                "dbSizeInUse": str(member.used),
            }
        case "/v3/cluster/member/list":
            return header | {"members": etcd.listed()}
        case "/v3/cluster/member/add":
            assert body["isLearner"]
            [url] = body["peerURLs"]
            [new] = (each for each in cluster.machines.values() if host_of(url) in each.addresses)
            etcd.members[new.name] = Member(
                str(len(cluster.machines)), url, learner=True, started=False
            )
            cluster.changed(f"{machine.name}: add an etcd learner")
            return header
        case "/v3/cluster/member/promote":
            if (node := etcd.node_of(body["ID"])) in cluster.working(ETCD):
                etcd.members[node].learner = False
                cluster.changed(f"{machine.name}: promote an etcd learner")
            return header
        case "/v3/cluster/member/remove":
            node = etcd.node_of(body["ID"])
            del etcd.members[node]
            cluster.machines[node].processes.pop(ETCD, None)
            assert etcd.has_quorum(cluster.working(ETCD)), "the removal has cost the quorum"
            cluster.changed(f"{machine.name}: remove an etcd member")
            return header
        case "/v3/kv/compaction":
            for each in etcd.members.values():
                each.used = Member.used
            cluster.changed(f"{machine.name}: compact etcd")
            return header
        case "/v3/maintenance/alarm" if body["action"] == "GET":
            return header | {"alarms": [{"memberID": member.id, "alarm": "NOSPACE"}] * etcd.full}
        case "/v3/maintenance/alarm":
            etcd.full = False
            cluster.changed(f"{machine.name}: disarm etcd's alarm")
            return header
        case "/v3/maintenance/transfer-leadership":
            assert etcd.leader == machine.name, "only the leader can hand over"
            etcd.leader = etcd.node_of(body["targetID"])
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


def database(etcd):
    """Return a bbolt file that has only the bucket `members`."""

    def leaf(pairs):
        elements, data = b"", b""
        for number, (key, value) in enumerate(pairs):
            offset = (len(pairs) - number) * 16 + len(data)
            elements += struct.pack("<IIII", 0, offset, len(key), len(value))
            data += key + value
        return struct.pack("<QHHI", 0, 2, len(pairs), 0) + elements + data

    stored = [each | {"id": int(each["ID"])} for each in etcd.listed()]
    bucket = bytes(16) + leaf([(each["ID"].encode(), json.dumps(each).encode()) for each in stored])
    meta = bytes(16) + struct.pack("<IIIIQ24xQ", 0xED0CDAED, 2, 4096, 0, 2, 1)
    return meta.ljust(4096, b"\0") * 2 + leaf([(b"members", bucket)])
