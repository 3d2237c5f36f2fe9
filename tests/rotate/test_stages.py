"""What all rotations have in common, on a cluster in memory that notes each lockout."""

import pytest

from kubehop import yamlio
from kubehop.engine.converge import preview
from kubehop.errors import KubehopError, RefusedError
from kubehop.model import layout
from kubehop.model.planning.limits import Limits
from kubehop.queries.drift import find_drift
from tests.goals import commands
from tests.memory import access, mishaps
from tests.memory.secured import build, servers
from tests.rotate.runs import (
    ONE,
    ROTATIONS,
    after,
    assert_sound,
    findings_of,
    follow,
    killed_after,
    originals_on,
    record_of,
    run,
)

LAST_BUT_ONE = {
    "encryption-key": "rewrite",
    "service-account-key": "reissue",
    "ca": "sign",
    "same-key": "extend",
    "endpoint": "switch",
}


def restorable(cluster):
    """All that an abort must bring back. Certificates that were replaced stay new."""
    patterns = ("*/manifests/*", "*ca.crt", "*ca.key", "*/sa.*", "*.yaml", "*signing*")
    config_maps = {
        name: each["data"].copy() for name, each in cluster.api.objects["configmaps"].items()
    }
    config_maps.pop("kubehop-times", None)
    config_maps["kube-proxy"]["kubeconfig.conf"] = yamlio.load(
        config_maps["kube-proxy"]["kubeconfig.conf"], ""
    )
    return [
        [list(map(each.text, each.glob(*patterns))) for each in cluster.machines.values()],
        {name: each.servers.copy() for name, each in cluster.machines.items()},
        config_maps,
        servers.sealed(cluster),
    ]


@pytest.mark.parametrize(
    ("name", "stage"),
    [*LAST_BUT_ONE.items(), ("encryption-key", "add"), ("ca", "trust"), ("ca", "prepare")],
)
def test_an_abort_brings_the_old_back(name, stage, tmp_path):
    before, cluster = restorable(build.cluster(*ONE)), after(stage, ROTATIONS[name])
    assert f"after the stage {stage!r}" in findings_of(cluster)["RotationOpen"].message
    run(commands.aborting(ROTATIONS[name]), cluster, tmp_path)
    assert restorable(cluster) == before
    assert "RotationOpen" not in findings_of(cluster)
    assert_sound(cluster)


def test_there_is_no_way_back_from_the_last_stage(tmp_path):
    cluster = after("drop", commands.ENCRYPTION_KEY)
    with pytest.raises(RefusedError, match=r"no way back.*`kubehop rotate encryption-key`"):
        run(commands.aborting(commands.ENCRYPTION_KEY), cluster, tmp_path)


def test_an_abort_that_has_begun_must_end_first(tmp_path):
    cluster = after("sign", commands.TOKEN_KEY)
    cluster = killed_after("back: sign", commands.aborting(commands.TOKEN_KEY), cluster, tmp_path)
    with pytest.raises(RefusedError, match="service-account-key --abort`"):
        run(commands.TOKEN_KEY, cluster, tmp_path)


def test_with_no_rotation_an_abort_does_nothing(tmp_path):
    cluster = build.cluster(*ONE)
    run(commands.aborting(commands.CAS), cluster, tmp_path)
    assert cluster.changes == []


def test_other_changes_wait_for_a_rotation(tmp_path):
    cluster = after("trust", commands.TOKEN_KEY)
    mishaps.add_machine(cluster, "w4", "10.77.0.99")
    others = (commands.UPGRADE, commands.joining("w4", "w1"), commands.SETTINGS, commands.RENEW)
    for command in (*others, commands.ENCRYPTION_KEY):
        with pytest.raises(RefusedError, match=r"\[RotationOpen\] service-account-key"):
            run(command, cluster, tmp_path)


def with_a_worker_down():
    cluster = build.cluster(*ONE, "w2")
    build.add_pod(cluster, "agent", "w1", ("DaemonSet", "agent"))
    cluster.machines["w1"].reachable = False  # Its kubelet and its pods go on.
    return cluster


@pytest.mark.parametrize("name", ["service-account-key", "ca", "same-key", "endpoint"])
def test_a_worker_that_is_down_stops_the_last_stage_and_catches_up(name, tmp_path):
    cluster = with_a_worker_down()
    cluster.api.objects["nodes"]["w1"]["status"]["conditions"] = [
        {"type": "Ready", "status": "False"}
    ]
    with pytest.raises(KubehopError, match=r"\[NodeLeftBehind\] w1:"):
        run(ROTATIONS[name], cluster, tmp_path)
    assert (
        record_of(cluster)["begun"][-1] == record_of(cluster)["finished"][-1] == LAST_BUT_ONE[name]
    )

    late, other = cluster.machines["w1"], cluster.machines["w2"]
    late.reachable = True
    cluster.api.objects["nodes"]["w1"]["status"]["conditions"] = [
        {"type": "Ready", "status": "True"}
    ]
    run(ROTATIONS[name], cluster, tmp_path)
    assert (late.servers, originals_on(late, cluster)) == (
        other.servers,
        originals_on(other, cluster),
    )
    assert ("agent" in cluster.api.objects["pods"]) == (name not in ("ca", "same-key"))
    cluster.secured.lockouts.discard("the logs of w1 at cp1")  # It knew only the old CA.
    assert_sound(cluster)


def test_a_worker_that_is_gone_can_be_removed_meanwhile(tmp_path):
    cluster = after("sign", commands.CAS)
    mishaps.power_off(cluster, "w1")
    with pytest.raises(KubehopError, match="kubehop nodes remove w1"):
        run(commands.CAS, cluster, tmp_path)
    run(commands.removing("w1"), cluster, tmp_path)
    run(commands.CAS, cluster, tmp_path)
    assert_sound(cluster)


def test_no_worker_holds_up_a_rotation_that_needs_none(tmp_path):
    cluster = killed_after("trust", commands.rotating_cas("etcd"), with_a_worker_down(), tmp_path)
    run(commands.CAS, cluster, tmp_path)  # As `status` says, with no --authority.
    run(commands.ENCRYPTION_KEY, cluster, tmp_path)
    assert_sound(cluster)


def test_a_control_plane_node_that_is_down_stops_every_stage(tmp_path):
    cluster = build.cluster("cp1", "cp2", "cp3", "w1")
    mishaps.power_off(cluster, "cp3")
    with pytest.raises(RefusedError, match="cp3"):
        run(commands.ENCRYPTION_KEY, cluster, tmp_path)
    assert cluster.changes == []


def test_a_node_that_rolls_back_stops_the_stage_and_a_rerun_finishes(tmp_path):
    cluster = after("trust", commands.CAS)
    cluster.machines["cp1"].rolls_back = True
    with pytest.raises(KubehopError, match="cp1 was rolled back"):
        run(commands.CAS, cluster, tmp_path)
    assert "in the stage 'sign'" in findings_of(cluster)["RotationOpen"].message
    run(commands.CAS, cluster, tmp_path)
    assert_sound(cluster)


def test_a_lost_record_is_read_from_the_nodes(tmp_path):
    cluster = after("promote", commands.ENCRYPTION_KEY)
    [promoted] = [line for line in config_of(cluster).splitlines() if "secret:" in line]
    cluster.api.delete("configmaps", layout.ROTATION.partition("/")[2])
    run(commands.ENCRYPTION_KEY, cluster, tmp_path)
    assert promoted in config_of(cluster)
    assert_sound(cluster)


def config_of(cluster):
    return cluster.machines["cp1"].text("/etc/kubernetes/pki/encryption-config.yaml")


def hand_edits(cluster):
    return access.run(cluster, lambda opened: find_drift(opened, {})).edits


def test_after_all_four_no_edit_shows_and_nothing_blocks_an_upgrade(tmp_path):
    cluster = build.cluster(*ONE)
    edits = hand_edits(cluster)
    for name in ("encryption-key", "service-account-key", "ca", "endpoint"):
        run(ROTATIONS[name], cluster, tmp_path)
        follow(cluster)
    assert_sound(cluster)
    assert hand_edits(cluster) == edits
    plan = access.run(cluster, lambda each: preview(each, commands.UPGRADE.goal, Limits())).plan
    assert (len(plan.hops), list(plan.blockers)) == (1, [])
