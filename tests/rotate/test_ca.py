"""`rotate ca` on a cluster in memory."""

import pytest

from kubehop.errors import InputError, KubehopError, PausedError, RefusedError
from kubehop.model import layout
from tests.goals import commands, kills
from tests.memory import controllers, mishaps, pki
from tests.memory.machine import PKI
from tests.memory.secured import build, chains, servers
from tests.rotate.runs import (
    ONE,
    THREE,
    after,
    assert_sound,
    assert_sound_again,
    follow,
    killed_after,
    originals_on,
    record_of,
    run,
)

PAUSING = commands.rotating_cas(pauses=True)
ALL = ("ca", "front-proxy-ca", "etcd/ca")


def evictions(cluster):
    return [change for change in cluster.changes if change.startswith("EVICT")]


def test_it_pauses_twice_and_then_refuses_the_old_login(tmp_path):
    cluster = build.cluster(*THREE)
    old = chains.Login(cluster.authority, cluster.secured.login)
    for advice in ("add the new CA", "replace each certificate"):
        with pytest.raises(PausedError, match=advice):
            run(PAUSING, cluster, tmp_path)
        assert all(cluster.secured.lets_in(cluster, old) for _ in cluster.serving())
    run(PAUSING, cluster, tmp_path)
    assert_sound(cluster)
    for machine in cluster.machines.values():
        assert originals_on(machine, cluster) <= {"pki/sa.key", "pki/sa.pub"}
    for machine in map(cluster.machines.get, cluster.serving()):
        assert not chains.accepts(servers.api_server(machine).trusted, old.own, cluster.clock.now)
    copies = (
        text
        for each in cluster.api.objects["configmaps"].values()
        for text in each["data"].values()
    )
    assert cluster.secured.originals.isdisjoint(chains.blocks(chains.unfolded("".join(copies))))
    with pytest.raises(RefusedError, match=r"has ended.*copy /etc/kubernetes/admin\.conf"):
        run(PAUSING, cluster, tmp_path)


def test_the_pause_is_announced_although_the_last_stage_is_blocked(tmp_path):
    cluster = after("trust", commands.CAS)
    mishaps.power_off(cluster, "w1")
    with pytest.raises(PausedError, match="replace each certificate"):
        run(PAUSING, cluster, tmp_path)


def test_what_a_pause_asks_for_is_said_before_a_rerun_could_pass_it(tmp_path):
    cluster, finished = after("prepare", commands.CAS), []

    def hear(event):
        if "add the new CA" in event.message:
            finished.append(record_of(cluster)["finished"])

    with pytest.raises(PausedError):
        kills.run(PAUSING, cluster, tmp_path, hear, backup=False)
    assert finished[0] == ["prepare"]


def test_the_new_kubeconfig_can_abort_too(tmp_path):
    cluster = after("sign", commands.CAS)
    old = cluster.authority
    follow(cluster)
    run(commands.aborting(commands.CAS), cluster, tmp_path)
    assert cluster.machines["w1"].text(f"{PKI}/ca.crt") == old
    assert_sound(cluster)


@pytest.mark.parametrize(("name", "mark"), [("etcd", "etcd"), ("front-proxy", "front-proxy")])
def test_one_authority_leaves_all_else_alone(name, mark, tmp_path):
    cluster = build.cluster(*ONE)
    control_plane, worker = cluster.machines.values()
    before = originals_on(control_plane, cluster)
    run(commands.rotating_cas(name), cluster, tmp_path)
    assert originals_on(control_plane, cluster) == {path for path in before if mark not in path}
    assert (worker.counts, control_plane.counts["kubelet"], evictions(cluster)) == ({}, 0, [])
    assert_sound(cluster)


def test_a_rerun_cannot_choose_other_authorities(tmp_path):
    cluster = killed_after("prepare", commands.rotating_cas("etcd"), build.cluster(*ONE), tmp_path)
    with pytest.raises(InputError, match="began with --authority etcd"):
        run(commands.rotating_cas("cluster"), cluster, tmp_path)


def test_the_same_key_changes_only_the_cas_certificates(tmp_path):
    cluster = build.cluster(*ONE)
    machine = cluster.machines["cp1"]
    old = chains.Login(cluster.authority, cluster.secured.login)
    run(commands.rotating_cas(same_key=True, pauses=True), cluster, tmp_path)
    held = chains.blocks(chains.unfolded("".join(file.text for file in machine.files.values())))
    new = {pki.read(each).subject for each in set(held) - cluster.secured.originals}
    assert new == {"kubernetes", "front-proxy-ca", "etcd-ca"}
    assert (pki.read(machine.text(f"{PKI}/ca.crt")).expires - cluster.clock.now).days > 3600
    assert cluster.secured.lets_in(cluster, old)
    assert_sound(cluster)


@pytest.mark.parametrize("expired", [("ca",), ("etcd/ca",), ("front-proxy-ca",)])
def test_an_expired_ca_needs_the_same_key(expired, tmp_path):
    cluster = build.cluster(*ONE, expired=expired)
    with pytest.raises(RefusedError, match=r"(?s)has expired.*--same-key"):
        run(commands.CAS, cluster, tmp_path)
    assert cluster.changes == []
    run(commands.SAME_KEY, cluster, tmp_path)
    assert_sound_again(cluster)


def test_an_expired_ca_of_etcd_is_no_matter_for_workers(tmp_path):
    cluster = build.cluster(*ONE, expired=("etcd/ca",))
    said = run(commands.rotating_cas("etcd", same_key=True), cluster, tmp_path)
    assert "worker" not in said
    assert_sound_again(cluster)


def test_the_controllers_return_after_the_kubelets_have_had_their_time(tmp_path, monkeypatch):
    def report_but_w1(api, machine, report=controllers.report_node):
        if machine.name != "w1":
            report(api, machine)

    monkeypatch.setattr(controllers, "report_node", report_but_w1)
    cluster = build.cluster(*ONE, expired=ALL)
    said = run(commands.SAME_KEY, cluster, tmp_path)
    assert said.index("in vain for the kubelet on w1") < said.index(layout.CONTROLLER_MANAGER)
    assert_sound_again(cluster)


def test_an_external_ca_is_refused_with_its_owners_job(tmp_path):
    cluster = build.cluster(*ONE)
    cluster.machines["cp1"].write(f"{PKI}/ca.key", None)
    with pytest.raises(RefusedError, match=r"(?s)no key for .*/ca\.crt.*Its owner must"):
        run(commands.CAS, cluster, tmp_path)
    assert cluster.changes == []


def test_a_bare_pod_is_kept_and_blocks_the_last_stage(tmp_path):
    cluster = build.cluster(*ONE)
    build.add_pod(cluster, "debug", "w1")
    with pytest.raises(KubehopError, match=r"\[OldCAInUse\] kube-system/debug"):
        run(commands.CAS, cluster, tmp_path)
    assert (record_of(cluster)["begun"][-1], cluster.secured.lockouts) == ("sign", set())
    run(commands.waiving(commands.CAS, "OldCAInUse"), cluster, tmp_path)
    assert "debug" in cluster.api.objects["pods"]
    assert cluster.secured.lockouts == {"the CA of debug at cp1"}


def dns_pods(cluster):
    return [pod for name, pod in cluster.api.objects["pods"].items() if name.startswith("coredns")]


def break_new_dns_pods(cluster):
    template = cluster.api.get("deployments", "coredns")["spec"]["template"]
    template["spec"] = template["spec"] | {"hostname": "broken"}


def test_no_pod_moves_while_it_would_mount_the_expired_ca(tmp_path):
    cluster = killed_after("revive", commands.SAME_KEY, build.cluster(*ONE, expired=ALL), tmp_path)
    cluster.wait(60)  # The pods become Ready.
    for pod in dns_pods(cluster):
        probed = [each | {"readinessProbe": {}} for each in pod["spec"]["containers"]]
        pod["spec"] |= {"nodeName": "cp1", "containers": probed}
    said = run(commands.SAME_KEY, cluster, tmp_path)
    assert "to keep its budget" not in said
    assert_sound_again(cluster)


def test_a_pod_that_does_not_come_back_spares_the_rest_of_its_workload(tmp_path):
    cluster = build.cluster(*ONE)
    break_new_dns_pods(cluster)
    for _ in range(2):
        with pytest.raises(PausedError, match=r"kube-system/coredns \(a new pod is not Ready"):
            run(commands.CAS, cluster, tmp_path, drain_timeout=20, soft_taint=False)
        assert len(evictions(cluster)) == 1


def test_a_workload_that_was_broken_before_holds_nothing_up(tmp_path):
    cluster = build.cluster(*ONE)
    break_new_dns_pods(cluster)
    for pod in dns_pods(cluster):
        pod["spec"]["hostname"] = "broken"
    run(commands.CAS, cluster, tmp_path, drain_timeout=20)
    assert len(evictions(cluster)) == 2
    assert_sound(cluster)
