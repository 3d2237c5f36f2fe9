"""When a program's refusal stops a run: in the plan, or after staging and before any restart."""

import pytest

from kubehop.errors import RefusedError
from kubehop.model import layout
from tests.goals import commands, kills
from tests.goals.commands import reaching, setting
from tests.memory import example


def processes(cluster):
    return {
        (machine.name, name): process.pid
        for machine in cluster.machines.values()
        for name, process in machine.processes.items()
    }


def test_a_running_program_refuses_in_the_plan(tmp_path):
    cluster = example.cluster("cp1", "w1")
    waiver = "--waive RejectedSetting"
    command = setting("scheduler.extraArgs.config=/missing")
    with pytest.raises(RefusedError, match=f"(?s)on cp1: .* open /missing: no such.*{waiver}"):
        kills.run(reaching(command), cluster, tmp_path)
    assert cluster.changes == []


def test_a_program_from_an_image_refuses_after_staging(tmp_path):
    cluster = example.cluster("cp1", "w1")
    before = processes(cluster)
    command = setting(
        "etcd.local.imageTag=3.5.21-0",
        "etcd.local.extraArgs.heartbeat-interval=900",
        waivers=("EtcdImageTag",),
    )
    with pytest.raises(RefusedError, match=r"\[RejectedSetting\] etcd on cp1: .*5 times") as caught:
        kills.run(reaching(command), cluster, tmp_path)
    assert caught.value.exit_code == 3
    assert "registry.k8s.io/etcd:3.5.21-0" in cluster.machines["cp1"].images
    assert processes(cluster) == before
    assert "heartbeat-interval" not in cluster.machines["cp1"].text(layout.path_of(layout.ETCD))


def test_every_program_of_an_upgrade_is_asked_before_the_first_restart(tmp_path):
    cluster = example.cluster("cp1", "w1")
    before = processes(cluster)[("cp1", layout.APISERVER)]
    kills.run(commands.UPGRADE, cluster, tmp_path)
    asked = {image for image, api_server in cluster.machines["cp1"].tried if api_server == before}
    assert {image.rpartition("/")[2] for image in asked} == {
        *(f"{name}:v1.32.3" for name in (*layout.STATIC_PODS[1:], "kube-proxy")),
        "etcd:3.5.16-0",
        "coredns:v1.11.3",
    }
