"""`--preview`, `--out` and `--plan` on goals other than an upgrade, with a cluster in memory."""

import pytest

from tests.memory import access

VERBOSE = "config set scheduler.extraArgs.v=2"


@pytest.fixture
def run(kubehop, cluster):
    return lambda line: kubehop(f"{line} --binaries {access.mirror_folder().name}")


@pytest.fixture
def refused(run, cluster):
    def reason(line):
        before = list(cluster.changes)
        ran = run(f"{line} --plan p.json --yes")
        assert (ran.code, cluster.changes) == (3, before), ran.err
        return " ".join(ran.err.split())

    return reason


def edit_id(run, label):
    return next(e["id"] for e in run("drift -o json").json["edits"] if e["label"] == label)


def test_a_preview_changes_nothing_and_its_plan_then_runs(run, cluster):
    assert run(f"{VERBOSE} --preview --out p.json").code == 0
    assert cluster.changes == []
    ran = run(f"{VERBOSE} --plan p.json --yes")
    assert ran.code == 0, ran.err
    assert "Restarted static pods on cp1." in ran.out


def test_a_saved_trial_and_backup_are_not_dropped_unasked(run, refused):
    run(f"{VERBOSE} --try 2m --preview --out p.json")
    assert "without a trial" in refused(VERBOSE)
    assert "no backup" in refused(f"{VERBOSE} --try 2m --no-backup")


def test_a_saved_adoption_stores_no_edit_that_it_left_out(run, refused):
    run(f"drift --adopt --drop-edit {edit_id(run, '--oidc-client-id')} --preview --out p.json")
    assert "--oidc-client-id in kube-apiserver): kubeadm-config" in refused("drift --adopt")


def test_a_saved_adoption_removes_no_patch_that_it_wrote(run, refused):
    max_pods = edit_id(run, "maxPods")
    run("drift --adopt --preview --out p.json")
    ran = run("drift --adopt --plan p.json --yes")
    assert "Wrote files on" in ran.out
    assert "stopping" not in ran.err
    assert "is removed on w1" in refused(f"drift --adopt --drop-edit {max_pods}")


def test_a_plan_of_another_goal_is_refused(run):
    run(f"{VERBOSE} --preview --out p.json")
    ran = run("certs renew --plan p.json --yes")
    assert (ran.code, "is a plan for `config`" in ran.err) == (2, True)


def test_a_bad_path_for_the_plan_is_refused_before_the_cluster_is_read(run):
    ran = run("certs renew --yes --out missing/p.json")
    assert ran.code == 2
    assert "reading the cluster" not in ran.err


def test_a_renewal_ends_by_naming_the_nodes_that_it_left_out(run, cluster):
    cluster.machines["w1"].write("/etc/kubernetes/pki/ca.crt", None)
    ran = run("certs renew --yes")
    assert ran.code == 0, ran.err
    assert "on w1 were NOT renewed" in ran.out.splitlines()[-1]
