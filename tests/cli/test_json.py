"""Each command prints the shape in docs/reference/json.md. What a cluster answers is given."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from kubehop.cli.app import commands, tree
from kubehop.cli.invocation import Invocation
from kubehop.cli.json_output import NO_JSON, SHAPES
from kubehop.engine.converge import Outcome
from kubehop.engine.goal import Planned
from kubehop.goals.adopt.goal import PlannedAdoption
from kubehop.goals.join.goal import PlannedJoin
from kubehop.goals.reconcile.goal import PlannedReconcile
from kubehop.goals.reconcile.parts import Part, Parts
from kubehop.goals.skips.goal import PlannedSkips
from kubehop.lab import prerequisites
from kubehop.lab.cluster import Lab
from kubehop.model.ledger import Entry, Ledger
from kubehop.model.planning.steps import Action
from kubehop.model.rehearsal import Attempt, Gap, Rehearsal
from kubehop.model.status import Adopted, CertificateStatus, ContextStatus, Drift, PoolStatus
from kubehop.model.value import from_json, to_json
from kubehop.plan.settings.history import Revision, settings_of
from kubehop.plan.stages import plan_of, stage_of
from kubehop.plan.status import status_of
from kubehop.queries.fetch import Fetched
from tests.cli.backups import saved
from tests.cli.inputs import CONFIG, NEW, NODES, OLD
from tests.plan import example

NOW = datetime(2026, 1, 31, tzinfo=UTC)
TO_COPY = re.compile(r" +([+=~] |kubehop )")  # A value or a command stays on one line.
STILL_WIDE = {"upgrade phases": 2, "fetch": 1}  # Lines that the terminal is left to wrap.


@pytest.fixture(scope="module")
def cases():
    """By command: its arguments, and then the result of each visit to the cluster."""
    seen, version = example.cluster("cp2", "w2"), example.NEW
    plan = example.planned(seen)
    planned, attempt = Planned(seen, plan), SimpleNamespace(id="1", revision=7)
    done = Outcome(planned, Ledger(backups=[Path("a1")]))
    adoption = PlannedAdoption(seen, plan, [Adopted(plan.edits[0], "patch")])
    removal = Action("prune", "", "remove outgrown files", {"w2": ("/x",)})
    pruning = Planned(seen, plan_of(seen, [stage_of(seen, "prune", [removal])]))
    pruned = Outcome(pruning, Ledger([Entry("prune", removal, "finished")]))
    newcomer = SimpleNamespace(candidate=SimpleNamespace(name="w3"))
    joined = PlannedJoin(seen, plan, newcomer, {})
    part, skips = Part(None, planned), Part(None, PlannedSkips(seen, plan, ("addon",)))
    declared = PlannedReconcile(seen, plan, Parts(skips, part, part, {"key": "value"}))
    return {
        "status": ("", status_of(seen)),
        "status --all-contexts": ("",),
        "upgrade route": (f"1.33 --nodes {NODES}",),
        "upgrade plan": ("1.32.3 --snapshot s.json",),
        "upgrade diff": ("1.32.3 --snapshot s.json",),
        "upgrade apply": ("1.32.3", done),
        "upgrade phases": ("",),
        "upgrade skips": ("", ("addon",)),
        "snapshot": ("1.32.3 --out out.json", (seen, plan)),
        "fetch": ("1.32.3 --out out", Fetched((version,), ("amd64",), ("f",), ("i",), ())),
        "drift": ("", Drift(plan.edits, (), (), {})),
        "drift --adopt": ("", Outcome(adoption, Ledger())),
        "diff": (f"{OLD} {NEW}",),
        "config get": ("", seen),
        "config set": ("kubelet.maxPods=200", done),
        "config unset": ("kubelet.maxPods", done),
        "config edit": ("", seen, done),
        "config diff": ("", planned),
        "config apply": ("", done),
        "config rollback": ("", seen, done),
        "config confirm": ("", ["cp2"]),
        "config history": ("", seen),
        "config validate": ("config.yaml",),
        "certs status": ("", ([CertificateStatus("cp2", "ca", NOW, (), "never")], [])),
        "certs renew": ("", done),
        "rotate encryption-key": ("", done),
        "rotate service-account-key": ("", done),
        "rotate ca": ("", done),
        "etcd defrag": ("", done),
        "etcd recover": ("--from cp2", done),
        "nodes roll": ("--reboot", done),
        "nodes runtime": ("2.1.4", done),
        "nodes remove": ("w2", done),
        "nodes join": ("w3 --like w2", Outcome(joined, Ledger())),
        "backup create": ("", done),
        "backup verify": ("a1",),
        "backup restore": ("a1", SimpleNamespace(members=(), attempt=attempt)),
        "backup prune": ("--backup-dir . --keep 1 --yes", pruning, pruned),
        "pools": ("", [PoolStatus("all", "in-place", version, version, "", {"w2": version})]),
        "reconcile": ("declared.yaml", Outcome(declared, Ledger())),
        "unlock": ("", "someone"),
        "lab up": ("1.31.4",),
        "lab down": ("",),
        "rehearse": ("1.32.3 --snapshot s.json",),
    }


@pytest.fixture
def surroundings(kubehop, monkeypatch, tmp_path):
    Path("config.yaml").write_text(CONFIG)
    Path("declared.yaml").write_text("version: 1.32.3\n")
    saved(tmp_path, 1)
    saved(tmp_path, 2)
    settings = settings_of(example.cluster("cp2", "w2"))
    revision = Revision(1, NOW.isoformat(), "ops", "set", "", settings, settings, {})
    lab = SimpleNamespace(kubeconfig=Path("k"), ssh_config=Path("s"), binaries_url="b")
    monkeypatch.setenv("VISUAL", "true")
    monkeypatch.setattr("kubehop.cli.commands.config.history_of", lambda _: [revision])
    monkeypatch.setattr("kubehop.plan.settings.request.history_of", lambda _: [revision])
    monkeypatch.setattr("kubehop.cli.commands.backup.trusted_by", lambda *_: None)
    monkeypatch.setattr("kubehop.cli.commands.backup.left_to_do", lambda _: ["Join w3 again."])
    contexts = [ContextStatus("a", "s", (example.OLD,), (example.OLD,), NOW.date(), None, NOW)]
    monkeypatch.setattr(
        "kubehop.cli.commands.inspect.list_contexts", AsyncMock(return_value=contexts)
    )
    monkeypatch.setattr(prerequisites, "obstacles", list)
    monkeypatch.setattr(Lab, "up", lambda _: lab)
    monkeypatch.setattr(Lab, "down", lambda: None)
    tried, gap = Attempt("upgrade apply", 0, "", 151.2, 1512, 1), Gap("coredns", "It is foreign.")
    done = Rehearsal(
        example.OLD, example.NEW, {"cp1": "a"}, (tried,), (), (), 2, ("x",), (gap,), ()
    )
    monkeypatch.setattr("kubehop.lab.twin.rehearsal.rehearse", lambda *_: done)


def assert_fits(value, shape):
    if isinstance(shape, dict):
        assert value.keys() == shape.keys()
        for key in shape:
            assert_fits(value[key], shape[key])
    elif isinstance(shape, list):
        assert isinstance(value, list)
        for each in value:
            assert_fits(each, shape[0])
    else:
        again = json.loads(to_json(from_json(json.dumps(value), shape)))
        assert again == value or shape is datetime


def test_every_command_is_listed():
    listed = {name.partition(" --")[0] for name in (*SHAPES, *NO_JSON)}
    assert listed == {" ".join(words) for words in commands(tree())}


@pytest.mark.usefixtures("surroundings")
@pytest.mark.parametrize("line", SHAPES)
def test_json_has_the_documented_shape(kubehop, monkeypatch, cases, line):
    arguments, *answers = cases[line]
    monkeypatch.setattr(Invocation, "on_cluster", lambda *_: answers.pop(0))
    ran = kubehop(f"-o json {line} {arguments}")
    assert ran.code in (0, 1), ran.err
    assert_fits(ran.json, SHAPES[line])


@pytest.mark.usefixtures("surroundings")
@pytest.mark.parametrize("line", SHAPES)
def test_text_is_plain_and_fits_80_columns(kubehop, monkeypatch, cases, line):
    arguments, *answers = cases[line]
    monkeypatch.setattr(Invocation, "on_cluster", lambda *_: answers.pop(0))
    ran = kubehop(f"{line} {arguments}")
    assert ran.code in (0, 1), ran.err
    assert "\x1b" not in ran.out + ran.err
    wide = [each for each in ran.out.splitlines() if len(each) > 80 and not TO_COPY.match(each)]
    assert len(wide) <= STILL_WIDE.get(line, 0), wide
