import pytest
from msgspec.structs import replace

from kubehop.errors import RefusedError
from kubehop.model import layout
from kubehop.model.cluster.snapshot import BinaryAnswers
from kubehop.model.layout import APISERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER
from kubehop.model.planning.steps import Kubeadm, Roll, Swap, Update
from kubehop.model.version import Version
from kubehop.plan.approval import beyond_saved, comings_and_goings, unapproved
from tests.plan.example import (
    NEW,
    OLD,
    blocking,
    cluster,
    edited,
    node_of,
    planned,
    steps,
    with_field,
    with_file,
    with_flags,
    with_machine,
    with_node,
)
from tests.plan.rehearsal import image_of

ONE = cluster("cp2")
IMAGE = "spec|template|spec|containers|0|image"


@pytest.fixture(scope="module")
def saved():
    return planned(cluster("cp2", "w2"))


def written(plan, part):
    writes = (write for swap in steps(plan, Swap) for write in swap.writes)
    return next(write.text for write in writes if write.path == layout.path_of(part))


def edit_of(plan, label):
    return next(edit for edit in plan.edits if label in edit.label)


def test_the_running_version_needs_nothing():
    assert planned(cluster(), OLD).is_empty


@pytest.mark.parametrize(
    ("nodes", "skip", "swaps"),
    [
        (("cp1", "cp2"), (), ["pods", "pods kubelet", "kubelet"]),
        (("cp1", "cp2"), ("kubelet-config",), ["pods", "pods", "kubelet", "kubelet"]),
        (("cp2",), (), ["pods", "kubelet"]),
    ],
)
def test_the_last_api_server_takes_its_kubelet_along(nodes, skip, swaps):
    plan = planned(cluster(*nodes), skip=skip)
    found = [
        " ".join(["pods"] * s.renew + ["kubelet"] * bool(s.kubelet)) for s in steps(plan, Swap)
    ]
    assert (found, plan.blockers) == (swaps, [])


def test_the_manifests_are_the_bytes_that_kubeadm_wrote_with_the_edits():
    plan = planned(cluster("cp1"))
    assert written(plan, APISERVER) == cluster().proofs[NEW].manifests["cp1"][APISERVER]


def test_an_edit_that_the_release_also_changes_blocks_until_it_is_dropped():
    snapshot = edited(ONE, "cp2", SCHEDULER, "path: /healthz", "path: /mine")
    plan = planned(snapshot, waivers=("EditConflict",))
    [conflict], ident = plan.blockers, edit_of(plan, "livenessProbe").id
    assert (conflict.check, conflict.subject) == ("EditConflict", "kube-scheduler on cp2")
    assert f"--drop-edit {ident}" in conflict.fix

    plan = planned(snapshot, drop_edits=(ident, "00000000"))
    assert not plan.blockers
    assert "/mine" not in written(plan, SCHEDULER)
    assert "--cluster-cidr" in written(plan, CONTROLLER_MANAGER)
    assert [f.subject for f in plan.findings if f.check == "UnknownEdit"] == ["00000000"]


def test_a_flag_that_the_new_binary_rejects_is_a_conflict():
    proof = BinaryAnswers(rejected={APISERVER: {"--gone": "unknown flag"}})
    plan = planned(replace(with_flags(ONE, "cp2", APISERVER, "--gone=1"), proofs={NEW: proof}))
    [conflict] = plan.blockers
    assert edit_of(plan, "--gone").id in conflict.fix


@pytest.mark.parametrize(
    "snapshot",
    [
        with_flags(ONE, "cp2", APISERVER, "--encryption-provider-config=/etc/kubernetes/pki/e"),
        with_flags(ONE, "cp2", APISERVER, "--etcd-prefix=/ours"),
        edited(ONE, "cp2", ETCD, " path: /var/lib/etcd", " path: /mnt/etcd"),
    ],
)
def test_dropping_the_way_to_the_data_needs_its_own_waiver(snapshot):
    kept = planned(snapshot)
    assert not kept.blockers
    everything = tuple(edit.id for edit in kept.edits)
    assert blocking(planned(snapshot, drop_edits=everything)) == {"UnreadableData"}
    assert not planned(snapshot, drop_edits=everything, waivers=("unreadabledata",)).blockers


@pytest.mark.parametrize(
    ("tag", "ends"),
    [
        ("v1.10.1", "v1.11.3"),
        ("v1.12.0", "v1.12.0"),
        ("v1.12.0-ours", "v1.12.0-ours"),
        ("nightly", "nightly"),
    ],
)
def test_coredns_is_never_downgraded(tag, ends):
    snapshot = with_field(ONE, layout.COREDNS, IMAGE, f"registry.k8s.io/coredns/coredns:{tag}")
    plan = planned(snapshot)
    objects = snapshot.objects | {update.key: update.after for update in steps(plan, Update)}
    assert not plan.blockers
    assert image_of(objects[layout.COREDNS]).endswith(f":{ends}")


def test_only_a_small_control_plane_is_told_of_an_outage(saved):
    assert any("one control-plane node, the API is away" in note for note in saved.hops[0].notes)
    assert not any("away" in note for note in planned(cluster("cp1", "cp2", "cp3")).hops[0].notes)


def test_controllers_behind_a_load_balancer_wait_for_every_api_server():
    two = cluster("cp1", "cp2")
    plan = planned(with_machine(two, "cp1", servers={"scheduler.conf": two.server}))
    order = [
        (swap.node, [w.path for w in swap.writes if w.path != layout.MARKER])
        for swap in steps(plan, Swap)[:4]
    ]
    passes = ((ETCD, APISERVER), (CONTROLLER_MANAGER, SCHEDULER))
    # cp1 leads etcd, so it goes last.
    assert order == [(n, list(map(layout.path_of, p))) for p in passes for n in ("cp2", "cp1")]


@pytest.mark.parametrize(
    ("asked", "held"),
    [
        ({"workers": "hold"}, ("w1", "w2")),
        ({"workers": "minimal"}, ("w1", "w2")),
        ({"selector": "kubernetes.io/hostname=w2"}, ("w1",)),
    ],
)
def test_a_held_worker_is_not_touched(asked, held):
    plan = planned(cluster("cp2", "w1", "w2"), **asked)
    touched = {step.node for step in (*plan.stages, *steps(plan, Swap | Roll | Kubeadm))}
    assert plan.route.held == held
    assert touched == {"cp2", "w1", "w2"} - set(held)


def test_an_unread_worker_blocks_only_if_it_is_to_roll():
    snapshot = with_node(cluster("cp2", "w2"), "w2", machine=None, unreadable="No route.")
    assert blocking(planned(snapshot)) == {"NodeUnreadable"}
    assert not planned(snapshot, workers="hold").blockers


def test_a_dead_worker_that_skew_cannot_leave_behind_is_one_blocker():
    old = Version.parse("1.28.9")
    snapshot = with_node(cluster("cp2", "w2"), "w2", machine=None, unreadable="Off.", kubelet=old)
    blockers = planned(snapshot).blockers
    assert {(each.check, "kubectl delete node w2" in each.fix) for each in blockers} == {
        ("NodeUnreadable", True)
    }


def test_progress_stays_within_a_saved_plan(saved):
    assert beyond_saved(saved, planned(cluster("cp2", "w2"), workers="hold")) == []


def test_a_drain_that_was_not_shown_is_not_approved(saved):
    assert "  1.32.3: a drain on w2" in unapproved(planned(ONE), saved)


def test_a_saved_plan_covers_no_other_cluster_and_no_later_edit(saved):
    with pytest.raises(RefusedError, match="another cluster"):
        beyond_saved(saved, replace(saved, cluster="other"))
    news = beyond_saved(saved, planned(with_flags(ONE, "cp2", SCHEDULER, "--v=4")))
    assert "  the hand edit --v = 4 in kube-scheduler on cp2" in news


def test_a_replaced_node_is_named_but_is_no_news_in_itself(saved):
    fresh = replace(saved, nodes=("cp2", "w9"))
    assert comings_and_goings(saved, fresh) == ["  joined: w9", "  left: w2"]
    assert beyond_saved(saved, fresh) == []
    assert comings_and_goings(replace(saved, nodes=()), fresh) == []


def test_a_saved_plan_vouches_for_bytes(saved):
    text = f"# Another spelling\n{written(saved, CONTROLLER_MANAGER)}"
    proof = BinaryAnswers(manifests={"cp2": {CONTROLLER_MANAGER: text}})
    news = beyond_saved(saved, planned(replace(ONE, proofs={NEW: proof})))
    assert news == [f"  {layout.path_of(CONTROLLER_MANAGER)} gets other bytes on cp2"]


def test_a_backup_among_the_manifests_blocks_but_another_pod_does_not():
    text = node_of(ONE, "cp2").text(layout.path_of(ETCD))
    snapshot = with_file(ONE, "cp2", f"{layout.MANIFESTS}/etcd.yaml.bak", text)
    snapshot = with_file(snapshot, "cp2", f"{layout.MANIFESTS}/vip.yaml", "metadata: {name: vip}")
    snapshot = with_file(snapshot, "cp2", f"{layout.MANIFESTS}/README", "Keep out.")
    [stray] = planned(snapshot).blockers
    assert (stray.check, stray.subject) == (
        "StrayManifest",
        f"cp2:{layout.MANIFESTS}/etcd.yaml.bak",
    )
