"""`backup create` and `backup prune` go by what is true once they hold the lock."""

import shutil
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from kubehop.cli.commands import backup as commands
from kubehop.cli.invocation import Invocation
from kubehop.cli.options.shared import Options
from kubehop.errors import RefusedError
from kubehop.goals.backup import goal as backup
from kubehop.host.transport import Result
from kubehop.model import layout
from kubehop.model.planning.limits import Limits
from tests.cli.backups import saved
from tests.plan.example import cluster, with_node


@pytest.fixture
def changes_at_the_lock(monkeypatch):
    """Give the cluster as it is before the lock is taken, and as it is under it."""

    def arrange(before, after):
        snapshots = [before]

        async def observe(*_):
            return snapshots[-1]

        @asynccontextmanager
        async def running(*_):
            snapshots.append(after)
            yield

        monkeypatch.setattr(backup, "running", running)
        monkeypatch.setattr(backup, "observe", observe)
        monkeypatch.setattr(backup, "read_api", observe, raising=False)

    return arrange


async def test_create_reads_the_nodes_under_the_lock(changes_at_the_lock, monkeypatch):
    async def back_up(*_):
        pytest.fail("It went on with what it had seen before the lock.")

    lost = with_node(cluster("cp2"), "cp2", machine=None, unreadable="cp2 does not answer.")
    changes_at_the_lock(cluster("cp2"), lost)
    monkeypatch.setattr(backup, "back_up", back_up)
    with pytest.raises(RefusedError, match="cp2 does not answer"):
        await backup.create_backup(SimpleNamespace(api=None, host=lambda _: None), Limits())


async def test_prune_removes_only_what_was_approved_and_is_still_outgrown(changes_at_the_lock):
    outgrown, in_use, unseen = (f"{layout.HOME}/bin/v1.{v}" for v in ("30.3", "31.4", "29.4"))
    removed = []

    async def run(script, *paths):
        removed.extend(paths)
        return Result(0, "\n".join([outgrown, in_use, unseen]).encode(), "")

    snapshot = cluster("cp2")  # A restore has taken it back to 1.31.4.
    changes_at_the_lock(snapshot, snapshot)
    access = SimpleNamespace(host=lambda _: SimpleNamespace(run=run))
    await backup.remove_leftovers(access, snapshot, Limits(), {"cp2": [outgrown, in_use]})
    assert removed == [outgrown]


def test_prune_keeps_a_backup_that_became_the_last_during_the_question(tmp_path, monkeypatch):
    def approves(*_, **__):
        shutil.rmtree(newer)
        return True

    older, newer = saved(tmp_path, 1), saved(tmp_path, 2)
    monkeypatch.setattr(Invocation, "approves", approves)
    commands.prune(keep=1, options=Options(backup_dir=tmp_path, kubeconfig=tmp_path / "none"))
    assert older.exists()
