"""Rotations on the cluster in memory, and what the tests ask of it afterwards."""

import json
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from kubehop.model import layout
from kubehop.queries.status import find_status
from tests.goals import commands, kills
from tests.goals.end_state import leftovers
from tests.memory import access
from tests.memory.machine import KUBELET_CERTIFICATE
from tests.memory.secured import build, chains
from tests.memory.secured.lockouts import lockouts

ONE = ("cp1", "w1")
THREE = ("cp1", "cp2", "cp3", "w1")
ROTATIONS = {
    "encryption-key": commands.ENCRYPTION_KEY,
    "service-account-key": commands.TOKEN_KEY,
    "ca": commands.CAS,
    "same-key": commands.SAME_KEY,
    "endpoint": commands.ENDPOINT,
}


class Killed(BaseException):
    pass


def run(command, cluster, folder, **limits):
    """Run it to its end, and return all that it has said."""
    events = []
    kills.run(command, cluster, folder, events.append, backup=False, **limits)
    return "\n".join(f"{each.subject}: {each.message}" for each in events)


def killed_after(stage, command, cluster, folder):
    """Return the cluster as a kill leaves it once that stage has finished."""
    copies = []

    def watch(_):
        if not copies and stage in record_of(cluster).get("finished", ()):
            copies.append(cluster.copy())
            raise Killed

    cluster.on_change = watch
    with suppress(Killed):
        run(command, cluster, folder)
    kills.at_once(copies[0])
    return copies[0]


def after(stage, command):
    """Return a cluster of `ONE` as `killed_after` would. Tests share the one run behind it."""
    return _after_each_stage(command)[stage].copy()


@cache
def _after_each_stage(command):
    cluster, copies = build.cluster(*ONE), {}

    def watch(_):
        for stage in set(record_of(cluster).get("finished", ())) - copies.keys():
            copies[stage] = cluster.copy()
            kills.at_once(copies[stage])

    cluster.on_change = watch
    with TemporaryDirectory() as folder:
        run(command, cluster, Path(folder))
    return copies


def record_of(cluster):
    stored = cluster.api.objects["configmaps"].get(layout.ROTATION.partition("/")[2], {})
    return json.loads(stored.get("data", {}).get("rotation.json", "{}"))


def follow(cluster):
    """Give the operator a current kubeconfig."""
    admin = cluster.machines["cp1"].text(layout.ADMIN_CONF)
    cluster.authority, cluster.secured.login = chains.login_in(admin)


def findings_of(cluster):
    return {each.check: each for each in access.run(cluster, find_status).findings}


def originals_on(machine, cluster):
    """List the files that still have a certificate or a key from before."""
    return {
        path.removeprefix("/etc/kubernetes/")
        for path, file in machine.files.items()
        if path != KUBELET_CERTIFICATE  # It signs that itself.
        if not cluster.secured.originals.isdisjoint(chains.blocks(chains.unfolded(file.text)))
    }


def assert_sound(cluster):
    """Nobody was locked out at any time, and nothing of the rotation is left."""
    assert not (faults := [*cluster.secured.lockouts, *leftovers(cluster)]), faults


def assert_sound_again(cluster):
    assert not (faults := [*lockouts(cluster), *leftovers(cluster)]), faults
