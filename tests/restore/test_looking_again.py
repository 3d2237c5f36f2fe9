"""`backup create` and `backup prune` go by what is true once they hold the lock."""

import shutil

import pytest

from kubehop.cli.commands import backup as commands
from kubehop.cli.invocation import Invocation
from kubehop.cli.options.shared import Options
from kubehop.engine.converge import converge
from kubehop.errors import RefusedError
from kubehop.goals.backup.goal import CreateBackup
from kubehop.goals.prune.goal import PruneNodes, leftovers_in
from kubehop.model import layout
from kubehop.model.planning.limits import Limits
from tests.cli.backups import saved
from tests.memory import access, example


def test_create_reads_the_nodes_under_the_lock(tmp_path):
    cluster = example.cluster("cp1", "w1")

    async def approve(_):
        cluster.machines["cp1"].write("/etc/kubernetes/pki/ca.crt", None)
        return True

    limits = Limits(backup_dir=tmp_path)
    with pytest.raises(RefusedError, match="does not have this cluster's CA"):
        access.run(cluster, lambda each: converge(each, CreateBackup(), approve, limits))
    assert not list(tmp_path.glob("*/backup.json"))


def test_prune_removes_only_what_was_approved_and_is_still_outgrown(tmp_path):
    cluster = example.cluster("cp1", "w1")
    outgrown, gone, unseen = (layout.staged(f"1.{v}", "kubeadm") for v in ("30.3", "30.2", "29.4"))
    machine = cluster.machines["w1"]
    machine.write(outgrown, "old")
    machine.write(gone, "old")

    async def approve(_):
        machine.write(gone, None)
        machine.write(unseen, "old")
        return True

    goal, limits = PruneNodes(kubeadm_backups=False), Limits(backup_dir=tmp_path)
    outcome = access.run(cluster, lambda each: converge(each, goal, approve, limits))
    assert leftovers_in(outcome.ledger.finished) == {"w1": (outgrown.removesuffix("/kubeadm"),)}
    assert [machine.text(outgrown), machine.text(unseen)] == [None, "old"]


def test_prune_keeps_a_backup_that_became_the_last_during_the_question(tmp_path, monkeypatch):
    def approves(*_, **__):
        shutil.rmtree(newer)
        return True

    older, newer = saved(tmp_path, 1), saved(tmp_path, 2)
    monkeypatch.setattr(Invocation, "approves", approves)
    commands.prune(keep=1, options=Options(backup_dir=tmp_path, kubeconfig=tmp_path / "none"))
    assert older.exists()
