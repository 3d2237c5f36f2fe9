"""What commit 75ead73 stored still opens, and means the same.

It wrote these files on a lab of one control-plane node and one worker, whose scheduler had
hand-added variables with made-up secrets. observed.json is snapshot.json before redaction.
Never change them: a new format gets a new folder.
"""

import asyncio
import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from kubehop.cli.options.file import read_options
from kubehop.config.settings import changes
from kubehop.engine.log import logged
from kubehop.facts.versions import choices_of, marker_of
from kubehop.files.backup_folder import read_index
from kubehop.files.declaration import read_declaration
from kubehop.files.saved import load_plan, load_snapshot
from kubehop.goals.upgrade.planning import plan_offline
from kubehop.host.job import follow_job
from kubehop.model import layout
from kubehop.model.planning.steps import Swap
from kubehop.model.version import Version
from kubehop.plan.approval import beyond_saved
from kubehop.plan.settings.history import history_of, unfinished
from tests.plan.example import edited, node_of, with_file, with_object

GOLDEN = Path(__file__).with_name("format-1")
OLD, NEW = Version.parse("1.31.4"), Version.parse("1.32.3")


@pytest.fixture(scope="module")
def plan():
    return load_plan(GOLDEN / "plan.json")


@pytest.fixture(scope="module")
def observed():
    return load_snapshot(GOLDEN / "observed.json")


def stored(snapshot, key, name):
    return with_object(snapshot, key, json.loads((GOLDEN / name).read_text()))


def outline(plan):
    steps = [(type(s).__name__, getattr(s, "node", "")) for s in plan.hops[0].all_steps]
    changed = [(d.target, d.nodes, c.label) for d in plan.hops[0].diffs for c in d.changes]
    return steps, changed, [(edit.target, edit.nodes, edit.label) for edit in plan.edits]


def test_a_plan_holds_its_request_and_steps(plan):
    assert (plan.request.target, plan.request.waivers) == (NEW, ("SystemVerification",))
    assert [each.phase for each in plan.skipped] == ["addon/coredns"]
    swaps = [step for step in plan.hops[0].all_steps if isinstance(step, Swap)]
    assert [(s.node, s.renew, s.kubelet) for s in swaps] == [
        ("cp1", True, None),
        ("cp1", False, NEW),
        ("w1", False, NEW),
    ]


def test_a_plan_still_covers_the_cluster_that_it_was_made_for(plan, observed):
    assert beyond_saved(plan, asyncio.run(plan_offline(observed, plan.request))) == []


def test_a_plan_covers_files_with_comments_which_are_now_kept(plan, observed):
    commented = edited(observed, "cp1", layout.SCHEDULER, "spec:\n", "# see ticket 7\nspec:\n")
    fresh = asyncio.run(plan_offline(commented, plan.request))
    swap = next(step for step in fresh.hops[0].steps if isinstance(step, Swap))
    assert any("# see ticket 7" in write.text for write in swap.writes)
    assert beyond_saved(plan, fresh) == []


def test_a_plan_does_not_cover_a_secret_that_has_changed(plan, observed):
    changed = edited(observed, "cp1", layout.SCHEDULER, "planted-one", "another")
    news = beyond_saved(plan, asyncio.run(plan_offline(changed, plan.request)))
    assert any("DB_PASSWORD" in line for line in news)


def test_the_ids_of_a_plan_still_name_its_edits(plan, observed):
    request = replace(plan.request, drop_edits=tuple(edit.id for edit in plan.edits))
    fresh = asyncio.run(plan_offline(observed, request))
    assert [edit.dropped for edit in fresh.edits] == [True] * 6


def test_a_snapshot_gives_the_same_plan(plan):
    snapshot = load_snapshot(GOLDEN / "snapshot.json")
    fresh = asyncio.run(plan_offline(snapshot, plan.request))
    assert (outline(fresh), fresh.blockers) == (outline(plan), [])


def test_a_backup_index(plan):
    index = read_index(GOLDEN)
    assert (index.cluster, index.revision) == (plan.cluster, 558)
    assert [(node.name, node.apiserver) for node in index.nodes] == [("cp1", OLD)]
    assert [(node.name, node.address, node.kubelet) for node in index.fleet] == [
        ("cp1", "10.77.0.11", OLD),
        ("w1", "10.77.0.21", OLD),
    ]
    assert sorted(index.digests) == ["cp1.tar.gz", "etcd.db"]


def test_a_marker_counts_while_its_api_server_runs(observed):
    marked = with_file(observed, "cp1", layout.MARKER, (GOLDEN / "marker.json").read_text())
    assert marker_of(node_of(marked, "cp1")).writers == {}
    upgraded = edited(marked, "cp1", layout.APISERVER, f":v{OLD}", f":v{NEW}")
    marker = marker_of(node_of(upgraded, "cp1"))
    assert (marker.version, marker.owed, marker.writers) == (NEW, (), {layout.COREDNS: OLD})


def test_choices(observed):
    choices = choices_of(stored(observed, layout.CHOICES, "choices.json"))
    assert (choices.skips, choices.addons) == (("addon/coredns",), {})


@pytest.mark.parametrize("name", ["history.json", "history-begun.json"])
def test_history(observed, name):
    [revision] = history_of(stored(observed, layout.HISTORY, name))
    assert (revision.number, revision.title, revision.by) == (1, "set", "root@laptop")
    [change] = changes(revision.old, revision.new)
    assert (change.label, change.old, change.new) == ("controllerManager.extraArgs.v", None, "1")


def test_a_change_that_was_cut_off(observed):
    assert unfinished(stored(observed, layout.HISTORY, "history.json")) is None
    begun = unfinished(stored(observed, layout.HISTORY, "history-begun.json"))
    [change] = changes(begun.old, begun.new)
    assert (change.label, change.new) == ("scheduler.extraArgs.leader-elect-retry-period", "3s")


def test_a_run_log_has_the_entries_that_are_written_today(tmp_path):
    with logged(tmp_path, "reconfigure") as log:
        log.command("cp1", "true", ["start"])
        for kind in ("write", "working", "done"):
            log.write(kind, "cp1", "text")

    def shapes(path):
        entries = list(map(json.loads, path.read_text().splitlines()))
        return entries[0]["format"], {entry["kind"]: list(entry) for entry in entries}

    [today] = tmp_path.glob("*.log")
    assert shapes(GOLDEN / "run.log") == shapes(today)


async def test_the_journal_of_a_job():
    async def stream(*_):
        yield (GOLDEN / "journal").read_bytes()

    lines = []
    outcome = await follow_job(SimpleNamespace(stream=stream), lines.append)
    assert (outcome.end, lines[-1]) == ("new", "awaiting kube-controller-manager")


def test_options():
    options = read_options(GOLDEN / "kubehop.yaml")
    assert (options.ssh_user, options.max_unavailable) == ("ops", "10%")
    assert (options.skip_phases, options.drop_edit) == (("addon/coredns",), ("b312ab9a",))


def test_a_declared_cluster():
    declared = read_declaration(GOLDEN / "cluster.yaml")
    assert (declared.version, declared.skips) == ("1.32.3", ["addon/coredns"])
    assert declared.settings == {"kubelet.maxPods": "200"}
    assert [(pool.name, pool.policy) for pool in declared.pools] == [("spot", "external")]
