"""A cluster in memory that is already broken: what kubehop says of it, and what it refuses."""

import pytest

from kubehop.errors import InputError, PartialError, RefusedError
from kubehop.files.backup_folder import SNAPSHOT, verify
from kubehop.model import layout
from kubehop.queries.drift import find_drift
from kubehop.queries.status import find_status
from tests.goals import commands, kills
from tests.goals.kills import run
from tests.memory import access, example, mishaps, pki

CONTROL_PLANES = ("cp1", "cp2", "cp3")


@pytest.fixture
def cluster():
    return example.cluster(*CONTROL_PLANES, "w1")


def status(cluster, *leads):
    def work(opened):
        opened.leads = leads
        return find_status(opened)

    return access.run(cluster, work)


def advice(cluster):
    found = status(cluster, "cp1")
    assert found.outage
    return {each.check: each.fix for each in found.findings}


def test_one_node_leads_to_the_others(cluster):
    mishaps.expire(cluster)
    assert [node.name for node in status(cluster, "cp2").nodes] == list(CONTROL_PLANES)


def test_with_no_way_in_the_option_is_named(cluster):
    mishaps.expire(cluster)
    with pytest.raises(RefusedError, match=r"(?s)not answering.*--control-plane HOST"):
        status(cluster)


def test_a_machine_of_another_cluster_is_no_way_in(cluster):
    mishaps.expire(cluster)
    cluster.authority = pki.issue("another", (), cluster.clock.now)
    with pytest.raises(RefusedError, match="does not have this cluster's CA"):
        status(cluster, "cp1")


def test_status_names_expiry_alone_where_it_stops_everything(cluster):
    mishaps.expire(cluster)
    assert advice(cluster) == {"CertificateExpired": "Run `kubehop certs renew`."}


def test_status_names_a_lost_quorum(cluster):
    mishaps.power_off(cluster, "cp2", "cp3")
    found = advice(cluster)
    assert found.keys() == {"QuorumLost", "NodeUnreadable"}
    assert "kubehop etcd recover --from cp1" in found["QuorumLost"]


def test_status_shows_the_last_words_of_a_manifest_that_crashes():
    cluster = example.cluster("cp1", "w1")
    del cluster.machines["cp1"].processes[layout.APISERVER]
    [finding] = status(cluster).findings
    assert (finding.check, finding.subject) == ("ComponentDown", "kube-apiserver on cp1")
    assert "unknown flag: --typo" in finding.message


def test_status_names_a_manifest_that_is_no_yaml():
    cluster = example.cluster("cp1", "w1")
    del cluster.machines["cp1"].processes[layout.APISERVER]
    cluster.machines["cp1"].write(layout.path_of(layout.APISERVER), "kind: [")
    [finding] = status(cluster).findings
    assert "kube-apiserver.yaml, line" in finding.message


def test_status_tells_an_expired_login_from_a_cluster_that_is_down(cluster):
    cluster.login_expired = True
    assert "--write-kubeconfig" in advice(cluster)["ApiUnreachable"]


def test_controllers_restart_only_after_the_workers_can_report(cluster, tmp_path):
    mishaps.expire(cluster)
    seen = []
    for name in CONTROL_PLANES:  # As after a reboot.
        cluster.machines[name].processes.clear()

    def note(_):
        if cluster.working(layout.CONTROLLER_MANAGER):
            seen.append(cluster.working("kubelet"))

    cluster.on_change = note
    run(commands.RENEW, cluster, tmp_path)
    assert seen[0] == [*CONTROL_PLANES, "w1"]
    for machine in cluster.machines.values():
        assert not any(process.expired for process in machine.processes.values())


def test_only_the_node_that_has_expired_is_rescued(cluster, tmp_path):
    mishaps.expire(cluster, "cp2")
    run(commands.RENEW, cluster, tmp_path)
    assert [name for name, each in cluster.machines.items() if each.counts] == ["cp2"]
    assert cluster.serving() == list(CONTROL_PLANES)


def test_a_worker_that_was_off_for_long_is_renewed_with_the_rest(cluster, tmp_path):
    mishaps.expire(cluster, "w1", only="kubelet.conf")
    run(commands.RENEW, cluster, tmp_path)
    assert "w1" in cluster.working("kubelet")
    assert cluster.machines["w1"].counts["kubelet"] == 1
    assert cluster.machines["cp1"].counts["renew"] == 1


def test_expiry_and_a_lost_quorum_are_mended_one_after_the_other(cluster, tmp_path):
    mishaps.expire(cluster)
    mishaps.power_off(cluster, "cp2", "cp3")
    with pytest.raises(RefusedError, match="CertificateExpired"):
        run(commands.RECOVER, cluster, tmp_path)
    for command in (commands.RENEW, commands.RECOVER, commands.RENEW):
        run(command, cluster, tmp_path)
    assert (cluster.serving(), cluster.working("kubelet")) == (["cp1"], ["cp1", "w1"])


def test_an_expired_ca_blocks_the_renewal(cluster, tmp_path):
    mishaps.expire(cluster)
    old = pki.issue("etcd-ca", (), cluster.clock.now - mishaps.LONG_AGO)
    cluster.machines["cp1"].set_certificate("etcd/ca", old)
    with pytest.raises(RefusedError, match="etcd/ca has expired"):
        run(commands.RENEW, cluster, tmp_path)
    assert not cluster.changes


@pytest.mark.parametrize("command", [commands.RENEW, commands.DEFRAGMENT])
def test_a_command_that_does_not_mend_the_outage_refuses(cluster, command, tmp_path):
    mishaps.power_off(cluster, "cp2", "cp3")
    with pytest.raises(RefusedError, match="`kubehop status` says which does"):
        run(command, cluster, tmp_path)


@pytest.mark.parametrize("dead", [("cp3",), ("cp2", "cp3")])
def test_a_backup_names_the_nodes_that_it_lacks(cluster, dead, tmp_path):
    mishaps.power_off(cluster, *dead)
    index = verify(*run(commands.BACK_UP, cluster, tmp_path).ledger.backups)
    assert index.missing.keys() == set(dead)
    saved = {f"{name}.tar.gz" for name in CONTROL_PLANES if name not in dead}
    assert index.digests.keys() == {SNAPSHOT, *saved}


def test_a_backup_with_expired_certificates_has_the_files(cluster, tmp_path):
    mishaps.expire(cluster)
    index = verify(*run(commands.BACK_UP, cluster, tmp_path).ledger.backups)
    assert (len(index.digests), list(index.missing)) == (3, ["etcd"])


def test_a_dead_node_blocks_only_the_changes_that_it_would_miss(cluster, tmp_path):
    mishaps.power_off(cluster, "cp3")
    run(commands.reaching(commands.setting("kubeProxy.configSyncPeriod=20m")), cluster, tmp_path)
    assert "20m" in cluster.api.get("configmaps", "kube-proxy")["data"]["config.conf"]
    with pytest.raises(RefusedError, match="kubehop nodes remove cp3"):
        run(commands.reaching(commands.setting("scheduler.extraArgs.v=2")), cluster, tmp_path)
    assert list(access.run(cluster, lambda opened: find_drift(opened, {})).unread) == ["cp3"]


def test_a_full_etcd_is_mended_beside_a_dead_node(cluster, tmp_path):
    mishaps.fill_etcd(cluster)
    mishaps.power_off(cluster, "cp3")
    with pytest.raises(RefusedError, match="kubehop etcd defrag"):
        run(commands.removing("cp3"), cluster, tmp_path)
    run(commands.DEFRAGMENT, cluster, tmp_path)
    run(commands.removing("cp3"), cluster, tmp_path)
    assert list(cluster.etcd.members) == ["cp1", "cp2"]


def test_a_node_is_not_dead_because_ssh_fails(cluster, tmp_path):
    cluster.machines["cp3"].reachable = False
    with pytest.raises(RefusedError, match=r"(?s)NodeAlive.*reports to the API.*kubelet answers"):
        run(commands.removing("cp3"), cluster, tmp_path)
    assert not cluster.changes


def test_etcd_is_not_cut_down_while_it_has_quorum(cluster, tmp_path):
    mishaps.power_off(cluster, "cp3")
    with pytest.raises(RefusedError, match="etcd has quorum"):
        run(commands.RECOVER, cluster, tmp_path)


def test_etcd_is_not_cut_down_while_another_machine_answers(cluster, tmp_path):
    mishaps.power_off(cluster, "cp3")
    cluster.machines["cp2"].reachable = False
    del cluster.machines["cp2"].processes[layout.ETCD]
    with pytest.raises(RefusedError, match=r"\[NodeAlive\] cp2"):
        run(commands.RECOVER, cluster, tmp_path)


def test_a_removal_that_would_lose_quorum_is_refused(cluster, tmp_path):
    mishaps.power_off(cluster, "cp3")
    with pytest.raises(RefusedError, match="QuorumLost"):
        run(commands.removing("cp2"), cluster, tmp_path)


def test_the_last_control_plane_node_stays(tmp_path):
    with pytest.raises(RefusedError, match=r"(?s)QuorumLost.*NodeInUse"):
        run(commands.removing("cp1"), example.cluster("cp1", "w1"), tmp_path)


def test_a_mistyped_node_is_refused(cluster, tmp_path):
    with pytest.raises(InputError, match="neither a Node nor an etcd member"):
        run(commands.removing("cp33"), cluster, tmp_path)


def test_a_member_whose_node_was_deleted_is_removed(cluster, tmp_path):
    mishaps.power_off(cluster, "cp3")
    cluster.api.delete("nodes", "cp3")
    run(commands.removing("cp3"), cluster, tmp_path)
    assert list(cluster.etcd.members) == ["cp1", "cp2"]


def test_a_dead_member_must_go_before_another_joins(cluster, tmp_path):
    mishaps.power_off(cluster, "cp3")
    mishaps.add_machine(cluster, "cp4", "10.77.0.99")
    with pytest.raises(RefusedError, match="kubehop nodes remove cp3"):
        run(commands.joining("cp4", "cp2"), cluster, tmp_path)
    run(commands.removing("cp3"), cluster, tmp_path)
    run(commands.joining("cp4", "cp2"), cluster, tmp_path)
    assert cluster.serving() == ["cp1", "cp2", "cp4"]

    new, model = cluster.machines["cp4"], cluster.machines["cp2"]
    for part in layout.STATIC_PODS[1:]:
        path = layout.path_of(part)
        assert new.text(path) == model.text(path).replace(model.addresses[1], new.addresses[1])
    assert "--name=cp4" in new.processes[layout.ETCD].argv
    assert new.text("/etc/kubernetes/pki/apiserver.key") == "its own key"
    node = cluster.api.get("nodes", "cp4")
    assert node["spec"]["taints"] == cluster.api.get("nodes", "cp2")["spec"]["taints"]
    assert "kubernetes.io/hostname" not in node["metadata"]["labels"]


def test_a_machine_that_is_a_node_of_another_kind_does_not_join(cluster, tmp_path):
    with pytest.raises(RefusedError, match="It is or was a node"):
        run(commands.joining("w1", "cp2"), cluster, tmp_path)
    assert not cluster.changes


def test_a_removed_machine_joins_again(cluster, tmp_path):
    run(commands.removing("cp2"), cluster, tmp_path)
    run(commands.joining("cp2", "cp1"), cluster, tmp_path)
    assert cluster.serving() == list(CONTROL_PLANES)


def test_a_node_stays_while_the_endpoints_name_leads_only_to_it(cluster, tmp_path):
    cluster.names["api.example.com"] = cluster.machines["cp2"].address
    cluster.machines["w1"].servers["kubelet.conf"] = "https://api.example.com:6443"
    with pytest.raises(RefusedError, match=r"NodeInUse.*kubelet.conf on w1"):
        run(commands.removing("cp2"), cluster, tmp_path)


def half_joined(cluster, folder, after):
    mishaps.add_machine(cluster, "cp4", "10.77.0.99")
    found = kills.run_and_copy(commands.joining("cp4", "cp2"), cluster, folder)
    killed = next(kill.cluster for kill in found if after in kill.after)
    kills.once_the_lock_lapses(killed)
    return killed


def test_giving_up_a_join_names_the_learner_that_never_started(cluster, tmp_path):
    cluster = half_joined(cluster, tmp_path, after="add an etcd learner")
    [finding] = run(commands.removing("cp4"), cluster, tmp_path).approved.plan.findings
    run(commands.removing(finding.fix.split()[-1].strip("`.")), cluster, tmp_path)
    assert list(cluster.etcd.members) == list(CONTROL_PLANES)


def test_another_machine_of_the_same_name_does_not_finish_a_join(cluster, tmp_path):
    cluster = half_joined(cluster, tmp_path, after="POST nodes/cp4")
    cluster.machines["cp4"].address = "10.77.0.98"
    with pytest.raises(RefusedError, match="The Node cp4 has its name"):
        run(commands.joining("cp4", "cp2"), cluster, tmp_path)


def test_a_stopped_member_on_a_living_machine_may_have_newer_data(cluster, tmp_path):
    for name in ("cp2", "cp3"):
        del cluster.machines[name].processes[layout.ETCD]
    with pytest.raises(RefusedError, match=r"\[StaleSurvivor\] cp2, cp3"):
        run(commands.RECOVER, cluster, tmp_path)


def test_expiry_and_a_full_etcd_are_mended_one_after_the_other(cluster, tmp_path):
    mishaps.fill_etcd(cluster)
    mishaps.expire(cluster)
    with pytest.raises(PartialError, match="kubehop etcd defrag"):
        run(commands.RENEW, cluster, tmp_path)
    for command in (commands.DEFRAGMENT, commands.RENEW):
        run(command, cluster, tmp_path)
    assert cluster.working(layout.CONTROLLER_MANAGER) == list(CONTROL_PLANES)
