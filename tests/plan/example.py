"""The recorded cluster, and ways to vary it."""

import copy
import hashlib
from functools import cache
from pathlib import Path

from msgspec.structs import replace

import kubehop.lab
from kubehop import yamlio
from kubehop.files.saved import load_snapshot
from kubehop.model import layout
from kubehop.model.cluster.machine import File
from kubehop.model.planning.request import Request, Skip
from kubehop.model.version import Version
from kubehop.plan.upgrade.planner import plan_upgrade

PATH = Path(kubehop.lab.__file__).with_name("example-1.31.4.json")
OLD, NEW = Version.parse("1.31.4"), Version.parse("1.32.3")


@cache
def cluster(*names):
    """Those of its nodes, or all. Planning takes time by the node. cp3 is cordoned by hand."""
    whole = load_snapshot(PATH)
    nodes = [node for node in whole.nodes if not names or node.name in names]
    ids = tuple(member.id for node in nodes for member in node.etcd)
    nodes = [replace(n, etcd=tuple(replace(m, members=ids) for m in n.etcd)) for n in nodes]
    return replace(whole, nodes=tuple(nodes))


def planned(snapshot, target=NEW, skip=(), **asked):
    skips = tuple(Skip(name, "--skip-phases") for name in skip)
    return plan_upgrade(snapshot, Request(target, skips=skips, **asked))


def steps(plan, kind):
    return [step for hop in plan.hops for step in hop.all_steps if isinstance(step, kind)]


def blocking(plan):
    return {finding.check for finding in plan.blockers}


def node_of(snapshot, name):
    return next(node for node in snapshot.nodes if node.name == name)


def with_node(snapshot, name, **fields):
    nodes = (replace(node, **fields) if node.name == name else node for node in snapshot.nodes)
    return replace(snapshot, nodes=tuple(nodes))


def with_machine(snapshot, name, **fields):
    """A mapping is laid over the one that is there."""
    machine = node_of(snapshot, name).machine
    for key, value in fields.items():
        fields[key] = getattr(machine, key) | value if isinstance(value, dict) else value
    return with_node(snapshot, name, machine=replace(machine, **fields))


def with_file(snapshot, name, path, text):
    file = File(text, hashlib.sha256(text.encode()).hexdigest(), 0)
    return with_machine(snapshot, name, files={path: file})


def with_manifest(snapshot, name, part, text):
    """Written, and running."""
    snapshot = with_file(snapshot, name, layout.path_of(part), text)
    command = tuple(yamlio.load(text, part)["spec"]["containers"][0]["command"])
    process = replace(node_of(snapshot, name).machine.processes[part], argv=command)
    return with_machine(snapshot, name, processes={part: process})


def edited(snapshot, name, part, old, new):
    text = node_of(snapshot, name).text(layout.path_of(part))
    assert old in text
    return with_manifest(snapshot, name, part, text.replace(old, new, 1))


def with_flags(snapshot, name, part, *flags):
    """Each flag is as YAML spells it."""
    first = f"    - {part}\n"
    return edited(snapshot, name, part, first, first + "".join(f"    - {f}\n" for f in flags))


def with_object(snapshot, key, document):
    return replace(snapshot, objects=snapshot.objects | {key: document})


def without(snapshot, *keys):
    return replace(snapshot, objects={k: v for k, v in snapshot.objects.items() if k not in keys})


def with_field(snapshot, key, path, value):
    document = holder = copy.deepcopy(snapshot.objects[key])
    *parents, last = (int(step) if step.isdecimal() else step for step in path.split("|"))
    for step in parents:
        holder = holder[step]
    holder[last] = value
    return with_object(snapshot, key, document)


def with_stored(snapshot, **fields):
    text = yamlio.dump(snapshot.cluster_configuration | fields)
    return with_field(snapshot, layout.KUBEADM_CONFIG, "data|ClusterConfiguration", text)
