"""Kill each goal at each step, run it again, and find what an uninterrupted run leaves.

Planning takes most of the time, so the slowest cases try a seeded sample of their steps.
KILLS=all tries every step of every case, which takes minutes. KILL_SEED=N draws another sample.
"""

import os
import pkgutil
import random
import re
from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple

import pytest

from kubehop import goals
from kubehop.engine.goal import Goal
from kubehop.errors import KubehopError
from kubehop.files.backup_folder import INDEX, verify
from kubehop.model import layout
from tests.goals import commands, kills
from tests.goals.end_state import differences, end_state, leftovers
from tests.memory import example, mishaps
from tests.memory.machine import program
from tests.memory.secured import build as secured
from tests.rotate.runs import after

ONE = ("cp1", "w1")
THREE = ("cp1", "cp2", "cp3", "w1")
THREE_WORKERS = ("cp1", "w1", "w2", "w3")
REDONE = tuple(
    f"{n} has {done}" for n in (*THREE, "cp4", "w4") for done in ("renewed", "restarted")
)
# Its backup has etcd too, once that answers.
RESCUED = (*REDONE, *(f"{node}:{layout.HOME}/restore/tools/3.5" for node in THREE))


def with_old_binaries(cluster):
    for machine in cluster.machines.values():
        machine.write(layout.staged("1.30.3", "kubeadm"), program("kubeadm", "1.30.3"))
        machine.write("/etc/kubernetes/tmp/kubeadm-backup-etcd-2026-01-05-10-00-00/db", "old")


def with_stored_comment(cluster):
    """kubeadm's upload drops it, and kubehop must put it back."""
    data = cluster.api.get("configmaps", "kubelet-config")["data"]
    data["kubelet"] = f"# Ask the platform team before you change this.\n{data['kubelet']}"


def with_spare(name):
    return lambda cluster: mishaps.add_machine(cluster, name, "10.77.0.99")


class Case(NamedTuple):
    command: Callable
    nodes: tuple[str, ...]
    prepare: Callable = lambda cluster: None
    sample: int = 0
    """If set, only so many kills are tried."""
    among: str = "swap|kubeadm upgrade|PATCH|PUT|EVICT"
    """A pattern for the changes that the sample is drawn from."""
    repeats: bool = False
    """Whether it does all its work again after a run that has finished."""
    ignored: tuple[str, ...] = ()
    """Keys of the end state that may differ."""
    build: Callable = example.cluster


def rotating(command, nodes, **fields):
    usual = {"among": "", "repeats": True, "build": secured.cluster}
    return Case(command, nodes, **usual | fields)


def with_expired_cas(*names):
    return secured.cluster(*names, expired=("ca", "front-proxy-ca", "etcd/ca"))


def after_signing(*_):
    return after("sign", commands.CAS)


CASES = {
    "upgrade": Case(commands.UPGRADE, ONE, with_stored_comment),
    # A run that resumes at the last API server restarts it apart from its kubelet, by design.
    "upgrade-ha": Case(commands.UPGRADE, THREE, sample=2, ignored=("cp1 has restarted",)),
    "upgrade-workers": Case(commands.UPGRADE, THREE_WORKERS, sample=2, among="nodes/w"),
    "upgrade-hops": Case(commands.TWO_HOPS, ONE, sample=1),
    "settings": Case(commands.SETTINGS, ONE),
    "settings-ha": Case(commands.SETTINGS, THREE, sample=1),
    "certificates": Case(commands.RENEW, ONE, repeats=True),
    "certificates-ha": Case(commands.RENEW, THREE, repeats=True),
    "adoption": Case(commands.ADOPT, ONE),
    "adoption-ha": Case(commands.ADOPT, THREE),
    "backup": Case(commands.BACK_UP, ONE),
    "backup-ha": Case(commands.BACK_UP, THREE),
    "defrag": Case(commands.DEFRAGMENT, ONE, example.upgrade_etcd, repeats=True),
    "defrag-ha": Case(commands.DEFRAGMENT, THREE, example.upgrade_etcd, repeats=True),
    "defrag-full": Case(commands.DEFRAGMENT, THREE, mishaps.fill_etcd),
    # A rerun renews and restarts anew what it finds unfinished.
    "expired": Case(commands.RENEW, ONE, mishaps.expire, repeats=True, ignored=RESCUED),
    "expired-ha": Case(commands.RENEW, THREE, mishaps.expire, repeats=True, ignored=RESCUED),
    "recover": Case(commands.RECOVER, THREE, lambda c: mishaps.power_off(c, "cp2", "cp3")),
    "remove-dead": Case(
        commands.removing("cp3"), THREE, lambda c: mishaps.power_off(c, "cp3"), repeats=True
    ),
    "remove-living": Case(commands.removing("cp1"), THREE, repeats=True),
    "remove-worker": Case(commands.removing("w2"), THREE_WORKERS, repeats=True),
    "join": Case(commands.joining("cp4", "cp2"), THREE, with_spare("cp4"), ignored=REDONE),
    "join-worker": Case(commands.joining("w4", "w1"), THREE, with_spare("w4"), ignored=REDONE),
    "reboot": Case(commands.REBOOT, THREE, sample=3, among="upkeep|nodes/", repeats=True),
    "runtime": Case(commands.RUNTIME, ONE, sample=2, among="upkeep|nodes/"),
    "prune": Case(commands.PRUNE, THREE, with_old_binaries),
    "skips": Case(commands.SKIP, ONE),
    "reconcile": Case(commands.RECONCILE, ONE),
    "reconcile-upgrade": Case(commands.RECONCILE_VERSION, ONE, sample=1, among="swap at 1.31"),
    "encryption-key": rotating(commands.ENCRYPTION_KEY, ONE, sample=2),
    "service-account-key": rotating(commands.TOKEN_KEY, ONE, sample=2),
    "ca": rotating(commands.CAS, ONE, sample=2),
    "ca-ha": rotating(commands.CAS, THREE, sample=1),
    "ca-abort": rotating(commands.aborting(commands.CAS), ONE, sample=1, build=after_signing),
    "ca-same-key": rotating(commands.SAME_KEY, ONE, sample=1),
    "ca-expired": rotating(
        commands.SAME_KEY, ONE, sample=2, build=with_expired_cas, ignored=RESCUED
    ),
    "ca-expired-ha": rotating(
        commands.SAME_KEY,
        THREE,
        sample=1,
        among="cp2: start rotate",
        build=with_expired_cas,
        ignored=RESCUED,
    ),
    # A rerun restarts kube-proxy again.
    "endpoint": rotating(commands.ENDPOINT, ONE, sample=2, ignored=("daemonsets/kube-proxy",)),
}


def trials(name, found):
    """Pair each kill that is to be tried with a way for the next run to start."""
    case, dice = CASES[name], random.Random(f"{name} {os.environ.get('KILL_SEED', 0)}")
    everything = os.environ.get("KILLS") == "all"
    if case.sample and not everything:
        found = dice.sample([k for k in found if re.search(case.among, k.after)], case.sample)
    for kill in found:
        # The two ways hardly differ unless a job runs.
        busy = any(each.job and each.job.pending for each in kill.cluster.machines.values())
        ways = [kills.at_once, kills.once_the_lock_lapses]
        for restart in dice.sample(ways, 2 if busy and everything else 1):
            yield kill, restart


def faults_after(kill, restart, case, expected):
    """Run the command again, and list what is wrong afterwards."""
    cluster = kill.cluster.copy()
    restart(cluster)
    try:
        kills.run(case.command, cluster, kill.backups)
    except KubehopError as error:
        return [f"the next run fails: {error}"]
    return [
        *differences(expected, end_state(cluster), case.ignored),
        *(f"{each} is left over" for each in leftovers(cluster)),
        *(f"{each.name} is left over" for each in kill.backups.glob("*.partial")),
    ]


def sound_backups(folder):
    return [verify(index.parent) for index in folder.glob(f"*/{INDEX}")]


def test_every_goal_has_a_case():
    for module in pkgutil.walk_packages(goals.__path__, "kubehop.goals."):
        import_module(module.name)
    kinds = (each for kind in Goal.__subclasses__() for each in (kind, *kind.__subclasses__()))
    known = {each for each in kinds if each.__module__.startswith("kubehop.")}
    commanded = (getattr(case.command, "goal", None) for case in CASES.values())
    assert {type(goal) for goal in commanded if goal} == known


@pytest.mark.parametrize("name", CASES)
def test_a_killed_goal_ends_as_an_uninterrupted_one(name, tmp_path):
    case = CASES[name]
    cluster = case.build(*case.nodes)
    case.prepare(cluster)
    before = end_state(cluster)
    found = kills.run_and_copy(case.command, cluster, tmp_path)
    expected, backs_up = end_state(cluster), bool(sound_backups(tmp_path / "whole"))
    assert expected != before or backs_up
    assert not list(leftovers(cluster))
    if case.repeats:  # Once its checkpoint is gone the run is over, and the next is a new one.
        assert cluster.changes[-1] == "DELETE leases/kubehop-lock"
        found = found[:-2]

    faults = []
    for kill, restart in trials(name, found):
        wrong = faults_after(kill, restart, case, expected)
        if backs_up and not sound_backups(kill.backups):
            wrong.append("no backup was taken")
        faults += [f"killed after {kill.after}, and run {restart.__name__}: {w}" for w in wrong]
    assert not faults, "\n".join(faults)
