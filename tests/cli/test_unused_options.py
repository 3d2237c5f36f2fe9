"""An option is used, or it is named."""

import asyncio
import inspect
import re
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest
from msgspec.structs import replace

from kubehop.cli.app import commands, tree
from kubehop.cli.invocation import Invocation
from kubehop.cli.options.usage import uses
from kubehop.engine.converge import Outcome
from kubehop.engine.goal import Planned
from kubehop.model.ledger import Ledger
from kubehop.model.planning.steps import Roll, Swap
from tests.plan.example import NEW, cluster, planned

NO_CLUSTER = "no-kubeconfig"  # Named by the error of a command that has accepted its options.
PLAN = "upgrade plan 1.32.3 --snapshot s.json"


@pytest.mark.parametrize(
    ("line", "option"),
    [
        ("certs renew", "-l a=b"),
        ("certs renew", "--while-drained true"),
        ("certs renew", "--skip-phases control-plane/etcd"),
        ("certs status", "-l a=b"),
        ("status", "--addon coredns=foreign"),
        ("drift", "--drop-edit e1"),
        ("drift --adopt", "-l a=b"),
        ("drift --adopt", "--gate true"),
        ("config get", "-l a=b"),
        ("config set kubelet.maxPods=9", "--skip-phases node/drain"),
        ("config set kubelet.maxPods=9", "--workers hold"),
        ("config set kubelet.maxPods=9", "--only-canaries"),
        ("config rollback", "-l a=b"),
        ("backup create", "--skip-phases backup/etcd"),
        ("backup restore b", "--until 04:00"),
        ("backup restore b", "--lb-hook true"),
        ("backup prune", "-l a=b"),
        ("upgrade route 1.33", "--only-phases stage"),
        ("upgrade skips", "--skip-phases addon"),
        ("fetch 1.33 --out o", "--patches ."),
        ("diff a b", "--patches ."),
        ("rehearse 1.32.3", "--before-node true"),
        ("reconcile settings.yaml", "-l a=b"),
        ("reconcile empty.yaml", "--workers hold"),
    ],
)
def test_an_option_that_would_be_passed_over_is_refused(kubehop, line, option):
    Path("settings.yaml").write_text("version: 1.32.3\nsettings: {kubelet.maxPods: 9}\n")
    Path("empty.yaml").write_text("skips: []\n")
    ran = kubehop(f"{line} {option}")
    assert ran.code == 2
    assert option.split()[0] in ran.err
    assert "Leave it out" in ran.err


@pytest.mark.parametrize(
    "line",
    [
        "status --yes --waive X --backup-dir b --binaries b -o json --ssh-user u --gate true",
        "backup create --waive X --binaries b --max-unavailable 3 --hook-timeout 1m",
        "upgrade plan 1.32.3 --while-drained true --until 04:00 --only-canaries",
        "drift --adopt --drop-edit e1",
        "config diff -l a=b --gate true",
    ],
)
def test_a_harmless_one_is_accepted(kubehop, line):
    assert NO_CLUSTER in kubehop(line).err


@pytest.mark.parametrize(
    ("line", "shown", "hidden"),
    [
        ("status", "--ssh-user --output", "--yes --waive --gate --selector --backup-dir"),
        ("backup create", "--backup-dir --record", "--max-unavailable --via --lb-hook"),
        ("backup verify", "--output", "--kubeconfig --ssh-user"),
        ("certs renew", "--lb-hook --until --yes", "--drain-timeout --workers --before-node"),
        ("drift", "--adopt --drop-edit --yes", "--gate --selector"),
        ("upgrade apply", "--only-canaries --while-drained --via", "--command --usage"),
    ],
)
def test_help_shows_only_what_the_command_uses(kubehop, line, shown, hidden):
    listed = set(re.findall(r"^│ (--[\w-]+)", kubehop(line, "--help").out, re.MULTILINE))
    assert set(shown.split()) <= listed
    assert not set(hidden.split()) & listed


@pytest.mark.parametrize("words", list(commands(tree())), ids=" ".join)
def test_a_command_with_shared_options_declares_its_usage(words):
    function = reduce(getitem, words, tree()).default_command
    assert ("options" in inspect.signature(function).parameters) == hasattr(function, "usage")


def test_a_declaration_cannot_name_an_unknown_option():
    with pytest.raises(ValueError, match="no shared option 'ssh-user'"):
        uses({"ssh-user"})


def test_the_files_options_fail_no_command_and_are_named(kubehop):
    Path("kubehop.yaml").write_text("selector: a=b\nwhile-drained: 'true'\npatches: gone\n")
    ran = kubehop("certs renew")
    assert "does not use its patches, selector, while-drained." in ran.err
    assert NO_CLUSTER in ran.err
    assert kubehop("upgrade phases").code == 0


def test_the_files_selector_narrows_a_change_openly(kubehop, monkeypatch):
    selectors = []
    monkeypatch.setattr(
        "kubehop.cli.commands.config._change",
        lambda _, __, goal, *___: selectors.append(goal.selector),
    )
    Path("kubehop.yaml").write_text("selector: a=b\n")
    assert "limits this to the kubelets with a=b" in kubehop("config set kubelet.maxPods=9").err
    assert "limits" not in kubehop("config set kubelet.maxPods=9 --selector", "").err
    assert selectors == ["a=b", ""]


def test_one_option_under_two_spellings_is_refused(kubehop):
    Path("kubehop.yaml").write_text("skip-phases: backup\nskipPhases: addon\n")
    ran = kubehop(PLAN)
    assert ran.code == 2
    assert "line 2: skipPhases and skip-phases are the same option" in ran.err


def test_pools_that_a_saved_plan_lacks_are_refused(kubehop):
    kubehop(f"{PLAN} --out p.json")
    Path("c.yaml").write_text("pools: [{name: db, selector: role=db, hold: true}]\n")
    ran = kubehop("upgrade apply --plan p.json --cluster c.yaml")
    assert "saved with another --cluster" in ran.err


RESTART = Swap("cp2", NEW, (), restart=("kube-apiserver",))
UNDRAINED = Roll("w2", None, False, Swap("w2", NEW, (), kubelet=NEW), False)
DRAINED = replace(UNDRAINED, drain=True, uncordon=True)


@pytest.mark.parametrize(
    ("line", "hook", "step", "refused"),
    [
        ("config set kubelet.maxPods=9", "--while-drained", UNDRAINED, True),
        ("config set kubelet.maxPods=9", "--while-drained", DRAINED, False),
        ("config set kubelet.maxPods=9", "--before-node", UNDRAINED, False),
        ("config set kubelet.maxPods=9", "--before-node", RESTART, True),
        ("certs renew", "--after-node", RESTART, True),
        ("upgrade apply 1.32.3", "--while-drained", UNDRAINED, True),
        ("upgrade apply 1.32.3", "--while-drained", DRAINED, False),
        ("upgrade apply 1.32.3", "--while-drained", RESTART, False),
    ],
)
def test_a_hook_that_the_plan_never_calls_is_refused(
    kubehop, monkeypatch, line, hook, step, refused
):
    snapshot = cluster("cp2", "w2")
    plan = planned(snapshot)
    plan = replace(plan, hops=(replace(plan.hops[0], steps=(step,)),))

    async def converge(_access, _goal, approve, *_):
        assert await approve(Planned(snapshot, plan))
        return Outcome(Planned(snapshot, plan), Ledger())

    monkeypatch.setattr("kubehop.cli.converging.converge", converge)
    monkeypatch.setattr(Invocation, "on_cluster", lambda _, work: asyncio.run(work(None)))
    ran = kubehop(f"{line} --yes {hook} true")
    assert ran.code == (2 if refused else 0)
    assert (f"{hook} would never run" in ran.err) == refused
