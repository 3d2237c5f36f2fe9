"""`evictionHard: {}` outlives a render, a change of settings, an adoption and an upgrade."""

import asyncio
from types import SimpleNamespace

import pytest

from kubehop import yamlio
from kubehop.config.changes.effects import effects
from kubehop.config.settings import assign, changes, unset
from kubehop.diff.compare import compare
from kubehop.diff.merge import apply_edits
from kubehop.model import layout
from kubehop.model.layout import KUBELET
from kubehop.model.planning.steps import Confirm, Swap, Update
from kubehop.observe.renders import Renderer
from kubehop.plan.edits.adoption import plan_adoption, store
from kubehop.plan.settings.history import settings_of
from tests.plan.example import OLD, cluster, node_of, planned, steps, with_field, with_file
from tests.real_kubeadm import render

SHARED = layout.SHARED_KUBELET_CONFIG
EMPTY = {"evictionHard": {}, "enforceNodeAllocatable": []}
ONE = {"evictionHard": {"memory.available": "1Gi"}}


def only(config):
    return {name: config[name] for name in EMPTY if name in config}


def changed(config, fields):
    return {name: value for name, value in config.items() if name not in EMPTY} | fields


def with_shared(snapshot, fields):
    text = yamlio.dump(changed(snapshot.kubelet_configuration, fields))
    return with_field(snapshot, SHARED, "data|kubelet", text)


def with_own(snapshot, name, fields):
    text = yamlio.dump(changed(node_of(snapshot, name).document(KUBELET), fields))
    return with_file(snapshot, name, layout.KUBELET_CONFIG, text)


@pytest.fixture
def rendered(binaries):
    """A node's kubelet config by the product's `Renderer`, with kubeadm run on this machine."""

    async def run_here(_node, what, config, extra, patches, _resolved):
        return render(binaries(str(OLD)) / "kubeadm", what, config, *extra, patches=patches)

    def run(snapshot, name):
        renderer = Renderer(SimpleNamespace(), snapshot, OLD)
        renderer._run = run_here
        configs = asyncio.run(renderer._kubelet_configs([node_of(snapshot, name)]))
        return yamlio.load(configs[name].patched, name)

    return run


@pytest.mark.real
@pytest.mark.parametrize(
    ("patch", "expected"),
    [
        ({"maxPods": 9}, EMPTY),
        (ONE, EMPTY | ONE),
        ({"evictionHard": None}, {"enforceNodeAllocatable": []}),
    ],
)
def test_a_render_keeps_what_is_stored_empty_unless_a_patch_changes_it(rendered, patch, expected):
    path = f"{layout.PATCHES}/{KUBELET}+merge.yaml"
    snapshot = with_file(with_shared(cluster("cp2"), EMPTY), "cp2", path, yamlio.dump(patch))
    assert only(rendered(snapshot, "cp2")) == expected


@pytest.mark.real
@pytest.mark.parametrize(
    ("nodes", "fields"), [(("cp2", "w2"), EMPTY), (("w2",), EMPTY), (("w2",), {})], ids=str
)
def test_plain_kubeadm_renders_what_was_adopted(binaries, nodes, fields):
    snapshot = cluster("cp2", "w2")
    assert snapshot.kubelet_configuration["evictionHard"]
    for name in nodes:
        snapshot = with_own(snapshot, name, fields)
    shared, patches = snapshot.kubelet_configuration, {}
    for step in plan_adoption(snapshot)[1]:
        if isinstance(step, Update) and step.key == SHARED:
            shared = yamlio.load(step.after["data"]["kubelet"], "")
        elif isinstance(step, Swap) and step.node == "w2":
            patches = {write.path.rpartition("/")[2]: write.text for write in step.writes}
    kubeadm, config = binaries(str(OLD)) / "kubeadm", snapshot.cluster_configuration
    files = render(kubeadm, "kubelet", config, shared, patches=patches)
    assert only(yamlio.load(files["config.yaml"], "")) == fields


def test_an_upgrade_carries_it_as_a_hand_edit():
    snapshot = with_own(cluster("cp2", "w1"), "w1", EMPTY)
    drop = tuple(edit.id for edit in planned(snapshot).edits if edit.label == "maxPods")
    swaps = steps(planned(snapshot, drop_edits=drop), Swap)
    [text] = [w.text for s in swaps for w in s.writes if w.path == layout.KUBELET_CONFIG]
    assert only(yamlio.load(text, "")) == EMPTY


def test_an_upgrade_puts_back_what_kubeadm_leaves_out_of_the_config_map():
    # kubeadm's recorded upload has no enforceNodeAllocatable, as with an empty one.
    snapshot = cluster("cp2")
    fields = only(snapshot.kubelet_configuration) | {"enforceNodeAllocatable": []}
    [hop] = planned(with_shared(snapshot, fields)).hops
    [after_confirm] = next(step for step in hop.steps if isinstance(step, Confirm)).repairs
    assert (type(after_confirm), after_confirm.key) == (Update, SHARED)
    repair = compare(after_confirm.before, after_confirm.after)
    stored = apply_edits(snapshot.objects[SHARED], repair)["data"]["kubelet"]
    assert only(yamlio.load(stored, "")) == fields
    assert "enforceNodeAllocatable" not in [c.label for diff in hop.diffs for c in diff.changes]


def test_config_set_stores_it_and_config_unset_takes_it_out():
    snapshot = with_shared(cluster("cp2"), {})
    old = settings_of(snapshot)
    new = assign(old, ["kubelet.evictionHard={}", "kubelet.enforceNodeAllocatable=[]"])
    assert {change.path[1]: change.new for change in changes(old, new)} == EMPTY
    step = store(snapshot, SHARED, "kubelet", new.kubelet)
    assert only(yamlio.load(step.after["data"]["kubelet"], "")) == EMPTY
    assert any("so loses imagefs.available" in note.message for note in effects(old, new).notes)
    assert unset(new, [f"kubelet.{name}" for name in EMPTY]) == old


def test_unsetting_the_last_field_of_tracing_turns_it_off():
    old = settings_of(cluster("cp2"))
    tracing = assign(old, ["kubelet.tracing.endpoint=localhost:4317"])
    assert unset(tracing, ["kubelet.tracing.endpoint"]) == old
