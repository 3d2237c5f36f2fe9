"""What makes defragmenting unsafe, on the recorded cluster."""

import pytest
from msgspec.structs import replace

from kubehop.errors import RefusedError
from kubehop.goals.defrag.planning import plan_defragmentation
from kubehop.model import layout
from kubehop.model.cluster.environment import Disk
from kubehop.model.version import Version
from tests.plan.example import cluster, node_of, with_node

MIB = 2**20
RECORDED = cluster("cp2")
NODE = node_of(RECORDED, "cp2")


def disk(free):
    return Disk("/var", ("etcd",), 10_000 * MIB, free * MIB, free * MIB)


def blockers(version="3.5.23", free=5000, **fields):
    member = replace(NODE.etcd[0], version=version and Version.reported(version), **fields)
    snapshot = with_node(RECORDED, "cp2", etcd=(member,))
    plan = plan_defragmentation(snapshot, {"cp2": free and disk(free)}, (), ())
    return [finding.check for finding in plan.blockers]


@pytest.mark.parametrize("version", ["3.3.27", "3.4.37", "3.5.0", "3.5.22", "3.6.4", None])
def test_a_release_that_can_corrupt_its_data_blocks(version):
    assert blockers(version) == ["EtcdDefragBug"]


@pytest.mark.parametrize("version", ["3.4.38", "3.5.23", "3.6.5", "3.7.0"])
def test_a_fixed_release_passes(version):
    assert blockers(version) == []


@pytest.mark.parametrize(
    ("free", "checks"), [(1200, []), (1100, ["DiskSpace"]), (None, ["DiskSpace"])]
)
def test_the_disk_must_hold_a_copy_of_what_is_in_use(free, checks):
    assert blockers(free=free, size=4000 * MIB, used=1000 * MIB) == checks


def test_an_unhealthy_member_blocks():
    assert blockers(problem="it has no leader") == ["EtcdUnhealthy"]


def test_external_etcd_is_refused_with_the_steps_to_take():
    manifest = layout.path_of(layout.ETCD)
    files = {path: file for path, file in NODE.machine.files.items() if path != manifest}
    snapshot = with_node(RECORDED, "cp2", machine=replace(NODE.machine, files=files))
    with pytest.raises(RefusedError, match=r"external.*etcdctl defrag"):
        plan_defragmentation(snapshot, {"cp2": None}, (), ())
