"""What kubectl or kubeadm would take gets a pointer to the kubehop way."""

import re

import pytest

from kubehop.cli import habits
from kubehop.cli.app import command_first, tree
from kubehop.model.planning.checks import REGISTRY
from kubehop.plan.phases import TREE

APPLY = "upgrade apply 1.32.3"


@pytest.mark.parametrize(
    ("line", "pointer"),
    [
        (f"{APPLY} --dry-run", "kubehop upgrade plan"),
        (f"--dry-run {APPLY}", "kubehop upgrade plan"),
        ("config apply -f x.yaml --dry-run=server", "kubehop config diff"),
        ("reconcile x.yaml --dry-run", "--preview"),
        ("upgrade plan --dry-run", "does not change the cluster"),
        ("unlock --dry-run", "has no preview"),
        ("lab down --dry-run", "has no preview"),
        (f"{APPLY} --force", "--waive BarePod"),
        (f"{APPLY} --delete-emptydir-data", "--waive EmptyDirData"),
        (f"{APPLY} --ignore-daemonsets", "Leave the option out"),
        (f"{APPLY} --ignore-preflight-errors=all", "--waive NAME"),
        (f"--grace-period 30 {APPLY}", "--drain-timeout"),
        (f"{APPLY} --certificate-renewal=false", "--skip-phases control-plane/certs"),
        ("config set kubelet.maxPods=9 --force", "--waive NAME"),
        ("certs check-expiration", "kubehop certs status"),
        ("certs renew all --yes", "kubehop certs renew`"),
        ("--context a upgrade node", "--selector"),
        ("snapshot save etcd.db", "kubehop backup create"),
        ("drain w1 --force", "use kubectl"),
        ("certs renew apiserver", "takes no name"),
        ("join 10.0.0.1:6443", "kubehop nodes join"),
        ("reset --force", "kubehop nodes remove"),
        ("drift --dry-run", "With --adopt"),
    ],
)
def test_a_habit_gets_a_pointer(kubehop, line, pointer):
    ran = kubehop(line)
    assert (ran.code, ran.out) == (2, "")
    assert pointer in ran.err


@pytest.mark.parametrize("line", ["unlock", "etcd defrag", "status"])
def test_a_command_that_drains_nothing_gives_no_advice_on_drains(kubehop, line):
    said = kubehop(line, "--force").err
    assert "no option --force" in said
    assert "BarePod" not in said


@pytest.mark.parametrize("line", ["drift --adopt", "certs renew", "config unset kubelet.maxPods"])
def test_a_command_that_writes_is_not_called_harmless(kubehop, line):
    assert re.search("--preview|asks first", kubehop(line, "--dry-run").err)


@pytest.mark.parametrize("line", [f"{APPLY} --froce", "upgrade aply", "status -- --force"])
def test_another_mistake_keeps_the_parsers_message(kubehop, line):
    ran = kubehop(line)
    assert ran.code == 2
    assert ran.err.endswith("See --help.\n")


def test_every_pointer_names_things_that_exist():
    advice = " ".join([*habits._OPTIONS.values(), *habits._COMMANDS.values()])
    for line in re.findall(r"`kubehop (\w[^`]*)`", advice):
        assert tree().parse_commands(command_first(line.split()))[1][-1].default_command, line
    arguments = tree()["upgrade"]["apply"].assemble_argument_collection()
    options = {name for argument in arguments for name in argument.names} | {"--version"}
    options.add("--like")  # Of `nodes join`.
    assert set(re.findall(r"--[\w-]+", advice)) <= options
    assert set(re.findall(r"--waive (\w+)", advice)) - {"NAME"} <= REGISTRY.keys()
    assert set(re.findall(r"--skip-phases ([\w/-]+)", advice)) <= {each.name for each in TREE}
