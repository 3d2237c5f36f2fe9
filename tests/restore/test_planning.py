from datetime import UTC, datetime
from pathlib import Path

import pytest

from kubehop.errors import RefusedError
from kubehop.facts.leftovers import outgrown
from kubehop.model import layout
from kubehop.model.cluster.machine import Binary, File, Machine
from kubehop.model.cluster.snapshot import Node
from kubehop.model.planning.restore import Attempt, Found, Restore, SavedFile
from kubehop.model.planning.route import NodeVersions
from kubehop.model.records import BackupIndex, Whereabouts, read_record
from kubehop.model.version import Version
from kubehop.plan.restore import planner as plan
from kubehop.plan.restore.files import files_of
from kubehop.report.restore import consequences, restore_summary

RECORDED = Path(__file__).parents[1] / "recorded/cluster-1.31.4"
V = Version.parse
OLD = V("1.31.4")
ATTEMPT = Attempt("a" * 12, "d" * 64, plan.MARGIN + 500)
INDEX = BackupIndex(
    "uid",
    datetime(2026, 1, 1, tzinfo=UTC),
    (NodeVersions("cp1", True, OLD, OLD),),
    {},
    (Whereabouts("held", None, V("1.30.3")),),
    revision=500,
)


def saved(node="cp1", change=(b"", b"")):
    return {
        layout.path_of(file.stem): SavedFile(0o600, file.read_bytes().replace(*change))
        for file in (RECORDED / node).iterdir()
    }


def found(name, kubelet="1.31.4", files=(), manager="", **more):
    binaries = {"kubelet": Binary("/usr/bin/kubelet", None, "kubelet", manager)}
    machine = Machine(
        dict.fromkeys(files, File("", "", 0)), binaries, (), {}, {}, (), {}, False, ""
    )
    node = Node(name, name == "cp1", None, "amd64", {}, V(kubelet), True, False, False, "", machine)
    return Found(node, "/usr/bin/kubelet", V(kubelet), **more)


def restore(members, *nodes, expired=()):
    return Restore(INDEX, members, {n.node.name: n for n in nodes}, ATTEMPT, False, expired)


def test_an_index_from_before_restores_still_opens():
    text = '{"cluster":"u","taken":"2026-01-01T00:00:00Z","nodes":[],"digests":{},"format":1}'
    assert read_record(text, BackupIndex, "").fleet == ()


def test_every_member_is_told_of_all_whatever_its_manifest_lists():
    members = tuple(plan.member_of(name, saved(name)) for name in ("cp1", "cp2"))
    arguments = plan.tool_arguments(restore(members), members[0])
    assert "--initial-cluster=cp1=https://10.77.0.11:2380,cp2=https://10.77.0.12:2380" in arguments
    assert arguments[-2:] == [f"--bump-revision={plan.MARGIN}", "--mark-compacted"]


def test_external_etcd_and_a_wal_inside_the_container_are_refused():
    files = saved()
    del files[layout.path_of("etcd")]
    with pytest.raises(RefusedError, match=r"external etcd.*etcdutl"):
        plan.member_of("cp1", files)
    with pytest.raises(RefusedError, match="--wal-dir on the host"):
        plan.member_of("cp1", saved(change=(b"--snapshot-count=", b"--wal-dir=/")))


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("etcd:3", "docker.io/library/etcd:3"),
        ("me/etcd:3", "docker.io/me/etcd:3"),
        ("host:5000/etcd:3@sha256:ab", "host:5000/etcd@sha256:ab"),
    ],
)
def test_images_have_containerds_names(written, kept):
    files = saved(change=(b"registry.k8s.io/etcd:3.5.15-0", written.encode()))
    assert plan.images_of(plan.member_of("cp1", files))[0] == kept


@pytest.mark.parametrize(
    ("stages", "resumes"),
    [
        ("prepared prepared", False),
        ("prepared stopped", True),
        ("started stopped", True),
        ("started done", True),
        ("done done", False),
    ],
)
def test_a_restore_is_resumed_once_it_has_stopped_something(stages, resumes):
    states = [plan.read_state(f"{ATTEMPT} {stage}") for stage in stages.split()]
    nodes = [found("cp", attempt=attempt, stage=stage) for attempt, stage in states]
    assert plan.unfinished(nodes, ATTEMPT.digest) == (ATTEMPT if resumes else None)
    assert plan.unfinished(nodes, "e" * 64) is None
    assert plan.unfinished([*nodes, found("cp3")], ATTEMPT.digest) is None


def test_the_revision_passes_the_live_one_and_an_earlier_restores():
    assert plan.next_revision(INDEX, [found("cp1", revision=900)]) == 900 + plan.MARGIN
    again = plan.next_revision(INDEX, [found("cp1", attempt=ATTEMPT)])
    assert again == ATTEMPT.revision + plan.MARGIN


@pytest.mark.parametrize(
    ("name", "now", "then"),
    [
        ("cp1", "1.32.3", "1.31.4"),
        ("cp1", "1.31.4", None),
        ("held", "1.32.3", "1.30.3"),
        ("held", "1.31.4", None),
        ("joined", "1.32.3", "1.31.4"),
    ],
)
def test_no_kubelet_stays_newer_than_the_api_servers(name, now, then):
    assert plan.kubelet_for(INDEX, found(name, now)) == (then and V(then))


def test_which_files_go_back():
    key, admin = "/etc/kubernetes/pki/sa.key", "/etc/kubernetes/admin.conf"
    more = (key, admin, "/var/lib/kubelet/pki/kubelet.key", "/etc/shadow")
    member = plan.member_of("cp1", saved() | dict.fromkeys(more, SavedFile(0o600, b"")))
    node = found("cp1", files=[layout.INSTANCE_CONFIG, "/etc/default/kubelet"])
    files = files_of(restore((member,), node), member, (), {})
    assert files.keys() - saved().keys() == {key, admin, layout.INSTANCE_CONFIG}
    assert files[layout.INSTANCE_CONFIG] is None
    late = files_of(restore((member,), node, expired=("cp1",)), member, (), {})
    assert files.keys() - late.keys() == {admin}


def test_the_question_names_the_loss_and_what_is_left_to_do():
    node = found("cp1", "1.32.3", manager="apt", peers=("cp1", "cp9"))
    said = "\n".join(consequences(restore((plan.member_of("cp1", saved()),), node)))
    for words in ("LOST", "2026-01-01", "goes to 1.31.4 on cp1", "'kubelet=1.31.4-*'", "'cp9'"):
        assert words in said


def test_the_summary_says_that_the_api_goes_away_and_for_how_long_it_runs():
    planned = restore((plan.member_of("cp1", saved()),), found("cp1"))
    said = " ".join(" ".join(map(str, restore_summary(planned))).split())
    for words in ("control plane on cp1", "API goes away", "Time about 2 min"):
        assert words in said


def test_only_what_is_outgrown_and_understood_is_pruned():
    old = [f"{layout.HOME}/bin/v1.31.4", f"{layout.HOME}/packages/kubelet_1.31.4-1.1.deb"]
    kubeadms = ["/etc/kubernetes/tmp/kubeadm-backup-etcd-2026-01-01-00-00-00"]
    rest = [
        *(f"{layout.HOME}/bin/{name}" for name in ("v1.32.3", "*", "v1.31.4/../..")),
        f"{layout.HOME}/packages/kubernetes-cni_1.5.1-1.1.deb",
        "/etc/kubernetes/tmp/mine",
    ]
    assert outgrown(old + kubeadms + rest, V("1.32.3"), False) == old
    assert outgrown(old + kubeadms + rest, V("1.32.3"), True) == old + kubeadms
