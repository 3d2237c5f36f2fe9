"""What a plan does with the comments in a node's files and in kubeadm's ConfigMaps."""

import pytest

from kubehop import yamlio
from kubehop.model import layout
from kubehop.model.layout import APISERVER, KUBELET
from kubehop.model.planning.steps import Confirm, Swap, Update
from kubehop.plan.approval import beyond_saved
from tests.plan.example import cluster, edited, node_of, planned, steps, with_field, with_file
from tests.plan.rehearsal import Rehearsal

ISSUER = "    - --oidc-issuer-url=https://login.example.invalid\n"
TICKET = "    # do not remove, see ticket\n"
MANIFEST = layout.path_of(APISERVER)


@pytest.fixture(scope="module")
def snapshot():
    commented = edited(cluster("cp1", "w1"), "cp1", APISERVER, ISSUER, TICKET + ISSUER)
    config = node_of(commented, "w1").text(layout.KUBELET_CONFIG)
    config = config.replace("maxPods: 250", "maxPods: 250 # big node")
    return with_file(commented, "w1", layout.KUBELET_CONFIG, f"{config}podsPerCore: 9 # why\n")


def writes(plan):
    return {(swap.node, w.path): w.text for swap in steps(plan, Swap) for w in swap.writes}


def dropping(snapshot, *labels):
    return tuple(edit.id for edit in planned(snapshot).edits if edit.label in labels)


def test_a_manifest_gets_its_comment_and_no_other_change(snapshot):
    plain = writes(planned(cluster("cp1", "w1")))["cp1", MANIFEST]
    plan = planned(snapshot)
    assert writes(plan)["cp1", MANIFEST] == plain.replace(ISSUER, TICKET + ISSUER)
    [confirm] = steps(plan, Confirm)
    assert confirm.first.stand_ins[APISERVER] == plain


def test_a_kubelet_config_keeps_its_comment_and_the_diff_names_the_one_that_goes(snapshot):
    plan = planned(snapshot, drop_edits=dropping(snapshot, "podsPerCore"))
    text = writes(plan)["w1", layout.KUBELET_CONFIG]
    assert "\nmaxPods: 250  # big node\n" in text
    assert "podsPerCore" not in yamlio.load(text, "")
    diffs = [diff for diff in plan.hops[0].diffs if (diff.target, diff.nodes) == (KUBELET, ("w1",))]
    assert [(c.label, c.new, c.reason) for diff in diffs for c in diff.changes] == [
        ("podsPerCore", None, "dropped"),
        ("comment at podsPerCore", None, "dropped"),
    ]
    assert "@@ podsPerCore @@\n-" in diffs[-1].unified


def test_a_stored_comment_is_put_back_after_kubeadm_or_shown_as_lost():
    snapshot, key = cluster("cp1"), layout.KUBEADM_CONFIG
    text = snapshot.data(key)["ClusterConfiguration"].replace("\nkind:", "\n# ours\nkind:")
    text += "controlPlaneEndpoints: none  # a typo, which kubeadm drops\n"
    plan = planned(with_field(snapshot, key, "data|ClusterConfiguration", text))
    [repair] = [step for step in steps(plan, Update) if step.key == key]
    before, after = (side["data"]["ClusterConfiguration"] for side in (repair.before, repair.after))
    assert after == before.replace("\nkind:", "\n# ours\nkind:") != before
    last = [diff for diff in plan.hops[0].diffs if diff.target == key][-1]
    assert (last.nodes, [c.label for c in last.changes]) == (
        (),
        ["comment at controlPlaneEndpoints"],
    )


def test_a_plan_made_part_way_writes_the_same_bytes(snapshot):
    asked = {"drop_edits": dropping(snapshot, "podsPerCore")}
    plan, rehearsal = planned(snapshot, **asked), Rehearsal(snapshot)
    done = rehearsal.run(plan)
    assert TICKET in node_of(done, "cp1").text(MANIFEST)
    for _, moment, _ in rehearsal.moments:
        assert beyond_saved(plan, planned(moment, **asked)) == []
