"""What etcd would exit on blocks, and the way to its next minor."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from kubehop import yamlio
from kubehop.diff.pods import container
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Rendered
from kubehop.model.layout import ETCD
from kubehop.model.planning.steps import Swap
from kubehop.plan.dry_starts.containers import static_pod_starts
from kubehop.plan.redacted import redacted
from tests.plan.example import (
    NEW,
    OLD,
    blocking,
    cluster,
    edited,
    planned,
    steps,
    with_flags,
    with_stored,
)

ONE = cluster("cp2")
FLAGS_OF_3_5 = (
    "--experimental-initial-corrupt-check=true",
    "--experimental-watch-progress-notify-interval=5s",
)
FLAGS_OF_3_6 = ("--feature-gates=InitialCorruptCheck=true", "--watch-progress-notify-interval=5s")


def rendering(snapshot, version, tag=None, flags=FLAGS_OF_3_5, extra=()):
    """As if that kubeadm wrote this tag and these flags."""
    render = snapshot.renders[version]
    files = {node: dict(own) for node, own in render.files.items()}
    for own in (own for own in files.values() if ETCD in own):
        pod = yamlio.load(own[ETCD].plain, ETCD)
        etcd = container(pod, ETCD)
        etcd["command"] = [*(w for w in etcd["command"] if w not in FLAGS_OF_3_5), *flags, *extra]
        etcd["image"] = f"registry.k8s.io/etcd:{tag}" if tag else etcd["image"]
        own[ETCD] = Rendered(*[yamlio.dump(pod)] * 2)
    renders = snapshot.renders | {version: replace(render, files=files)}
    return replace(snapshot, renders=renders, proofs={})


def to_3_6(snapshot=ONE, **options):
    return rendering(snapshot, NEW, "3.6.5-0", FLAGS_OF_3_6, **options)


def pinned(tag, flags):
    snapshot = edited(ONE, "cp2", ETCD, "etcd:3.5.15-0", f"etcd:{tag}")
    snapshot = with_stored(snapshot, etcd={"local": {"imageTag": tag}})
    return rendering(rendering(snapshot, OLD, tag), NEW, tag, flags)


def etcd_images(plan):
    writes = ((swap, write) for swap in steps(plan, Swap) for write in swap.writes)
    return [
        (container(yamlio.load(write.text, ETCD), ETCD)["image"], swap.keep_etcd)
        for swap, write in writes
        if write.path == layout.path_of(ETCD)
    ]


def test_the_flags_here_are_those_of_the_real_kubeadm():
    renders = Path(__file__).parents[1] / "recorded/renders"
    for version, flags in (("1.33.4", FLAGS_OF_3_5), ("1.34.3", FLAGS_OF_3_6)):
        assert all(flag in (renders / version / "etcd.yaml").read_text() for flag in flags)


def test_every_member_reaches_the_safe_patch_before_any_changes_minor():
    plan = planned(to_3_6(cluster()))
    patch, minor = "registry.k8s.io/etcd:3.5.32-0", "registry.k8s.io/etcd:3.6.5-0"
    assert etcd_images(plan) == [(patch, False)] * 3 + [(minor, True)] * 3
    assert patch in plan.stages[0].images
    assert not blocking(plan)


def test_the_safe_patch_gets_a_dry_start_of_its_own():
    snapshot = to_3_6(ONE)
    starts = static_pod_starts(snapshot, planned(snapshot).hops)
    assert {start.subject: start.image for start in starts if start.program == ETCD} == {
        "registry.k8s.io/etcd:3.5.32-0 on cp2": "registry.k8s.io/etcd:3.5.32-0",
        "etcd on cp2": "registry.k8s.io/etcd:3.6.5-0",
    }


@pytest.mark.parametrize(
    ("image", "following"),
    [
        ("quay.io/coreos/etcd:v3.5.15", ["v3.5.32", "v3.6.5"]),
        ("mirror.example.invalid/etcd:3.5.15", ["3.5.32", "3.6.5"]),
        ("mirror.example.invalid/etcd:3.5.15-1", ["3.5.32-0", "3.6.5-0"]),
    ],
)
def test_tags_are_spelled_as_in_the_registry_that_is_used(image, following):
    plan = planned(to_3_6(edited(ONE, "cp2", ETCD, "registry.k8s.io/etcd:3.5.15-0", image)))
    repository = image.rpartition(":")[0]
    assert [name for name, _ in etcd_images(plan)] == [f"{repository}:{tag}" for tag in following]


def test_etcd_may_not_skip_a_minor():
    [finding] = planned(rendering(ONE, NEW, "3.7.0-0", FLAGS_OF_3_6)).blockers
    assert finding.check == "EtcdVersion"
    assert "`kubehop config set etcd.local.imageTag=3.6.11-0 --waive EtcdImageTag`" in finding.fix


def test_no_pin_is_advised_that_kubeadm_would_write_the_wrong_flags_for(monkeypatch):
    snapshot = to_3_6(edited(ONE, "cp2", ETCD, "etcd:3.5.15-0", "etcd:3.5.15-custom"))

    def fix():
        plan = planned(snapshot)
        plan = planned(snapshot, drop_edits=tuple(e.id for e in plan.edits if e.target == ETCD))
        return next(each.fix for each in plan.blockers if each.check == "EtcdVersion")

    assert "imageTag=TAG" in fix()
    monkeypatch.setattr("kubehop.plan.nodes.etcd_guards.can_pin", lambda *_: False)
    assert "imageTag" not in fix()


@pytest.mark.parametrize(
    ("tag", "command"),
    [("3.5.21-0", "unset etcd.local.imageTag"), ("v3.5.21", "set etcd.local.imageTag=TAG")],
)
def test_a_pinned_3_5_blocks_once_kubeadm_writes_the_flags_of_3_6(tag, command):
    assert not blocking(planned(pinned(tag, FLAGS_OF_3_5)))
    plan = planned(pinned(tag, FLAGS_OF_3_6), waivers=("EtcdVersion",))
    assert [each.message.split()[3] for each in plan.blockers] == [
        "--feature-gates:",
        "--watch-progress-notify-interval:",
    ]
    assert all(f"`kubehop config {command} --waive EtcdImageTag`" in f.fix for f in plan.blockers)
    assert not blocking(planned(pinned(tag, FLAGS_OF_3_6), skip=["control-plane/etcd"]))


def test_a_pin_that_is_too_old_for_the_probes_blocks():
    snapshot = edited(pinned("3.5.6-0", FLAGS_OF_3_5), "cp2", ETCD, "/livez", "/health")
    for _ in ("readiness", "startup"):
        snapshot = edited(snapshot, "cp2", ETCD, "/readyz", "/health")
    edits = tuple(edit.id for edit in planned(snapshot).edits if edit.target == ETCD)
    assert not blocking(planned(snapshot))
    [finding] = planned(snapshot, drop_edits=edits).blockers
    assert (finding.check, "3.5.11 or later" in finding.message) == ("EtcdVersion", True)


@pytest.mark.parametrize(
    "flag", ["--enable-v2=false", "--proxy=off", "--v2-deprecation=not-yet", "-enable-v2"]
)
def test_a_hand_edit_that_the_next_etcd_rejects_blocks_until_it_is_dropped(flag):
    snapshot = to_3_6(with_flags(ONE, "cp2", ETCD, flag))
    [finding] = planned(snapshot).blockers
    edit = finding.fix.partition("--drop-edit ")[2][:8]
    assert not blocking(planned(snapshot, drop_edits=(edit,)))


def test_a_variable_beside_kubeadms_new_flag_blocks_offline_too():
    name = "ETCD_EXPERIMENTAL_WATCH_PROGRESS_NOTIFY_INTERVAL"
    snapshot = edited(ONE, "cp2", ETCD, f"    - {FLAGS_OF_3_5[1]}\n", "")
    variable = f"    env:\n    - {{name: {name}, value: 10s}}\n    image:"
    snapshot = to_3_6(edited(snapshot, "cp2", ETCD, "    image:", variable))
    [finding] = planned(snapshot).blockers
    assert f"rejects {name}: it may not be set beside --watch-progress" in finding.message
    assert "--drop-edit" in finding.fix
    assert list(planned(redacted(snapshot)).blockers) == [finding]


def test_a_stored_corrupt_check_beside_kubeadms_gate_blocks():
    name = "experimental-initial-corrupt-check"
    snapshot = with_stored(ONE, etcd={"local": {"extraArgs": [{"name": name, "value": "true"}]}})
    [finding] = planned(to_3_6(snapshot, extra=[f"--{name}=true"])).blockers
    assert f"`kubehop config unset etcd.local.extraArgs.{name}`" in finding.fix
    assert "Once etcd 3.6 runs" in finding.fix


def test_flags_that_the_next_etcd_keeps_raise_nothing():
    flags = "--experimental-compact-hash-check-enabled=true", "--quota-backend-bytes=4000000000"
    plan = planned(to_3_6(with_flags(ONE, "cp2", ETCD, *flags)))
    assert not [f for f in plan.findings if f.check in ("RejectedFlag", "FlagsUnchecked")]
