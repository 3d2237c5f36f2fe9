"""Leaving an edit out of an adoption. How edits are placed is tested with `diff.adopt`."""

import json

import pytest
from msgspec.structs import replace

from kubehop.errors import InputError
from kubehop.model.cluster.snapshot import Rendered
from kubehop.model.layout import PATCHES, PROXY, PROXY_CONFIG, SCHEDULER, path_of
from kubehop.model.planning.steps import Swap
from kubehop.plan.edits.adoption import plan_adoption
from kubehop.plan.edits.drift import drift_of
from tests.plan.example import (
    OLD,
    cluster,
    edited,
    node_of,
    planned,
    with_field,
    with_file,
    with_flags,
)
from tests.plan.rehearsal import Rehearsal

EDITED = with_flags(cluster("cp2", "cp3"), "cp2", SCHEDULER, "--v=4", "--profiling=false")
PATCH = f"{PATCHES}/kube-scheduler-kubehop+json.json"


def ids(edits):
    return {edit.label: edit.id for edit in edits if edit.target == SCHEDULER}


def patch_after(snapshot, *labels):
    leaving = [ids(drift_of(EDITED, {}).edits)[label] for label in labels]
    swaps = [step for step in plan_adoption(snapshot, leaving)[1] if isinstance(step, Swap)]
    [text] = [write.text for swap in swaps for write in swap.writes if write.path == PATCH]
    return text


def flags_of(patch):
    return [step["value"] for step in json.loads(patch) if step["op"] == "add"]


@pytest.fixture(scope="module")
def adopted():
    """kubeadm's render with the patch is what runs."""
    render = EDITED.renders[OLD]
    own = render.files["cp2"]
    live = node_of(EDITED, "cp2").text(path_of(SCHEDULER))
    patched = Rendered(live, live, bare=own[SCHEDULER].plain)
    render = replace(render, files=render.files | {"cp2": own | {SCHEDULER: patched}})
    snapshot = replace(EDITED, renders=EDITED.renders | {OLD: render})
    return with_file(snapshot, "cp2", PATCH, patch_after(EDITED))


def test_an_edit_that_is_left_out_is_not_stored():
    assert flags_of(patch_after(EDITED, "--v")) == ["--profiling=false"]


def test_a_list_that_a_patch_holds_whole_lacks_the_edit_that_is_left_out():
    both = "  tolerations: [{key: leaves}, {key: stays}]\n  hostNetwork:"
    snapshot = edited(EDITED, "cp2", SCHEDULER, "  hostNetwork:", both)
    [leaving] = [edit.id for edit in drift_of(snapshot, {}).edits if "leaves" in str(edit)]
    swaps = [step for step in plan_adoption(snapshot, [leaving])[1] if isinstance(step, Swap)]
    written = "".join(write.text for swap in swaps for write in swap.writes)
    assert ("stays" in written, "leaves" in written) == (True, False)


def test_an_adopted_edit_is_still_listed_under_its_id(adopted):
    drift = drift_of(adopted, {})
    assert (ids(drift.edits), ids(drift.patched)) == ({}, ids(drift_of(EDITED, {}).edits))
    assert "--v" in [each.label for each in drift.disagreements]


def test_an_adopted_edit_can_be_taken_out_again(adopted):
    assert flags_of(patch_after(adopted, "--v")) == ["--profiling=false"]
    assert patch_after(adopted, "--v", "--profiling") is None


def test_somebody_elses_patch_is_not_rewritten(adopted):
    with pytest.raises(InputError, match=r"kube-scheduler0\.yaml patches kube-scheduler too"):
        patch_after(with_file(adopted, "cp2", f"{PATCHES}/kube-scheduler0.yaml", "{}"), "--v")


def test_an_open_metrics_address_goes_to_kubeadm_config_after_its_patch():
    snapshot = edited(cluster("cp2"), "cp2", SCHEDULER, "address=127.0.0.1", "address=0.0.0.0")
    adopted, steps = plan_adoption(snapshot)
    [flag] = [each for each in adopted if each.edit.label == "--bind-address"]
    patch = f"{PATCHES}/kube-scheduler-kubehop+strategic.yaml"
    assert (flag.place, flag.files) == ("kubeadm-config", (patch,))
    assert "host: 127.0.0.1" in next(w.text for w in steps[0].writes if w.path == patch)
    assert "bind-address" in steps[-1].after["data"]["ClusterConfiguration"]


def test_kube_proxys_metrics_address_is_stored_already_and_an_upgrade_leaves_it():
    plain = cluster("cp2")
    text = plain.data(PROXY_CONFIG)["config.conf"]
    opened = text.replace('metricsBindAddress: ""', "metricsBindAddress: 0.0.0.0:10249")
    assert opened != text
    snapshot = with_field(plain, PROXY_CONFIG, "data|config.conf", opened)
    assert plan_adoption(snapshot) == plan_adoption(plain)
    assert Rehearsal(snapshot).run(planned(snapshot)).data(PROXY_CONFIG)["config.conf"] == opened


def test_the_metrics_flag_that_kube_proxy_ignores_points_to_the_setting():
    flag = ["--metrics-bind-address=0.0.0.0:10249"]
    snapshot = with_field(cluster("cp2"), PROXY, "spec|template|spec|containers|0|args", flag)
    [reason] = [e.reason for e in plan_adoption(snapshot)[0] if "metrics" in e.edit.label]
    assert reason.endswith("kubehop config set kubeProxy.metricsBindAddress=0.0.0.0:10249")


def test_an_unknown_id_is_refused():
    with pytest.raises(InputError, match="No hand edit has the ID '0000'"):
        plan_adoption(EDITED, ["0000"])
