"""etcd's databases in `status`, and the files that `drift --adopt` names."""

import json

import pytest
from msgspec.structs import replace

from kubehop.model.cluster.machine import EtcdMember
from kubehop.model.layout import ETCD, path_of
from kubehop.model.planning.plan import Edit
from kubehop.model.status import Adopted
from kubehop.model.value import to_json
from kubehop.plan.status import status_of
from kubehop.report.status import adoption_lines, status_lines
from tests.plan.example import cluster, node_of, with_flags, with_node

GIB = 2**30


def rows(lines):
    return [" ".join(str(line).split()) for line in lines]


def with_member(**fields):
    snapshot = cluster("cp2", "w2")
    [member] = node_of(snapshot, "cp2").etcd
    return with_node(snapshot, "cp2", etcd=(replace(member, size=GIB, used=GIB // 4, **fields),))


@pytest.mark.parametrize(
    ("reported", "flag", "quota", "source", "shown"),
    [
        (0, None, 2 * GIB, "default", "2.0 GiB 50%"),
        (0, 0, 2 * GIB, "default", "2.0 GiB 50%"),
        (0, 4 * GIB, 4 * GIB, "manifest", "4.0 GiB 25%"),
        (10 * GIB, 4 * GIB, 10 * GIB, "etcd", "10.0 GiB 10%"),
        (0, -1, None, "manifest", "none -"),
    ],
)
def test_the_quota(reported, flag, quota, source, shown):
    snapshot = with_member(quota=reported)
    if flag is not None:
        snapshot = with_flags(snapshot, "cp2", ETCD, f"--quota-backend-bytes={flag}")
    status = status_of(snapshot)
    assert f"cp2 1.0 GiB 256 MiB {shown} none" in rows(status_lines(status))
    [member] = json.loads(to_json(status))["etcd"]
    assert (member["size"], member["quota"], member["quotaSource"]) == (GIB, quota, source)


def test_alarms():
    status = status_of(with_member(alarms=("NOSPACE", "CORRUPT")))
    assert "cp2 1.0 GiB 256 MiB 2.0 GiB 50% NOSPACE, CORRUPT" in rows(status_lines(status))
    assert json.loads(to_json(status))["etcd"][0]["alarms"] == ["NOSPACE", "CORRUPT"]


def test_an_external_member_is_listed_once_with_the_answer_that_any_node_got():
    answer = EtcdMember("https://e1:2379", id="1", size=GIB, used=GIB)
    silent = [EtcdMember(f"https://{name}:2379", "refused") for name in ("e1", "e2")]
    snapshot = cluster("cp1", "cp2")
    for name, members in {"cp1": (answer, silent[1]), "cp2": tuple(silent)}.items():
        machine = node_of(snapshot, name).machine
        files = {path: file for path, file in machine.files.items() if path != path_of(ETCD)}
        snapshot = with_node(snapshot, name, etcd=members, machine=replace(machine, files=files))
    assert [row for row in rows(status_lines(status_of(snapshot))) if "(assumed)" in row] == [
        "https://e1:2379 1.0 GiB 1.0 GiB 2.0 GiB (assumed) 50% none",
        "https://e2:2379 ? ? 2.0 GiB (assumed) ? ?",
    ]


def test_adoption_names_each_file_for_a_joining_node_once():
    edit = Edit("e1", "kube-apiserver", ("cp1",), "--audit-policy-file", None, "/etc/audit.yaml")
    adopted = [
        Adopted(edit, "kubeadm-config", files=("/etc/audit.yaml",)),
        Adopted(replace(edit, nodes=("cp1", "cp2")), "patch", files=("/etc/audit.yaml", "/p.yaml")),
    ]
    shown = rows(adoption_lines(adopted))
    listed = shown[shown.index("Files that a joining node needs") + 1 :]
    assert listed[:2] == ["/etc/audit.yaml from cp1, cp2", "/p.yaml from cp1, cp2"]
    assert "joining" not in " ".join(rows(adoption_lines([Adopted(edit, "kubeadm-config")])))
