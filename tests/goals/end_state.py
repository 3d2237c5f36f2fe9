"""What a cluster has come to, without the times and serial numbers in which two runs differ."""

import difflib
import json
import pprint
import re

from kubehop.model import layout
from tests.memory import pki
from tests.memory.api_server import HEARTBEATS
from tests.memory.machine import certificate_path
from tests.memory.secured import chains

TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z")
RANDOM = re.compile(r'key-\d+-\d+( \S+")?|secret: \S+|"[0-9a-f]{64}"|"token": "\S+"')
"""An encryption key, the digest of a CA, or a token."""
COMES_AND_GOES = ("pods", "leases", HEARTBEATS)
OLD_KUBEADM = layout.staged("1.31.4", "kubeadm")
"""A run caches it only if it plans after the installed kubeadm was replaced."""


def end_state(cluster):
    """Return a flat mapping, so that a failed comparison names what differs."""
    state = {"etcd": {node: member.size for node, member in cluster.etcd.members.items()}}
    for resource, objects in cluster.api.objects.items():
        for name, document in objects.items() if resource not in COMES_AND_GOES else ():
            state[f"{resource}/{name}"] = plain_object(document)
    state.pop("configmaps/kubehop-times", None)
    for node, machine in cluster.machines.items():
        for path in machine.files.keys() - {OLD_KUBEADM}:
            state[f"{node}:{path}"] = plain_text(machine.text(path), cluster)
        for name, pem in machine.certificates().items():
            state[f"{node}:{certificate_path(name)}"] = plain_text(pem, cluster)
        for name, process in machine.processes.items():
            served = plain_text(process.certificate, cluster)
            state[f"{node} runs {name}"] = process._replace(pid=0, started=0, certificate=served)
        state[f"{node} holds"] = machine.images
        restarts = dict(machine.counts)
        state[f"{node} has renewed"] = restarts.pop("renew", 0)
        state[f"{node} has restarted"] = restarts
    return without_new_keys(state, cluster) if cluster.secured else state


def without_new_keys(state, cluster):
    """Two rotations make other keys. So tell only the old from the new, and who was locked out."""

    def plain(value):
        text = (
            value if isinstance(value, str) else json.dumps(value, default=sorted, sort_keys=True)
        )
        text = chains.unfolded(text).replace("\\n", "\n")
        text = chains.BLOCK.sub(lambda pem: pem[0] if pem[0] in old else f"a new {pem[1]}", text)
        return RANDOM.sub("RANDOM", TIME.sub("TIME", text))

    old = cluster.secured.originals
    lockouts = {"lockouts": sorted(cluster.secured.lockouts)}
    return {key: plain(value) for key, value in state.items()} | lockouts


def differences(expected, found, ignored=()):
    for key in sorted((expected | found).keys() - set(ignored)):
        if expected.get(key) != found.get(key):
            texts = (pprint.pformat(state.get(key)).splitlines() for state in (expected, found))
            _, _, *changed = difflib.unified_diff(*texts, n=1, lineterm="")
            yield "\n".join([f"{key} differs:", *changed])


def plain_object(document):
    metadata = document["metadata"] | {"uid": "", "resourceVersion": ""}
    metadata["annotations"] = metadata.get("annotations") or {}
    if history := document.get("data", {}).get("history.json"):
        document = document | {"data": json.loads(history, object_hook=without_empty_sections)}
    return json.loads(TIME.sub("TIME", json.dumps(document | {"metadata": metadata})))


def without_empty_sections(mapping):
    """A resumed change works out the earlier settings, and so loses such as `apiServer: {}`."""
    return {key: value for key, value in mapping.items() if value != {}}


def plain_text(text, cluster):
    text = re.sub(r"^1 [0-9a-f]{16} ", "1 OCCASION ", text)  # Each roll draws its own.
    if not text.startswith("-----BEGIN CERTIFICATE"):
        return text
    certificate = pki.read(text)
    days_left = round((certificate.expires - cluster.clock.now).total_seconds() / 86400)
    return certificate.subject.partition("@")[0], set(certificate.names), days_left


def leftovers(cluster):
    """Name all that only a run in progress may have in the cluster."""
    objects, lasting = cluster.api.objects, (layout.CHOICES, layout.HISTORY, layout.TIMES)
    for resource, names in objects.items():
        for name in names:
            is_fence = name.startswith("kubehop-removed-")
            if (
                name.startswith("kubehop")
                and not is_fence
                and f"{resource[:-1]}/{name}" not in lasting
            ):
                yield f"{resource}/{name}"
    for name, node in objects["nodes"].items():
        taints = [taint["key"] for taint in node["spec"].get("taints", ())]
        marks = [*node["metadata"]["annotations"], *taints]
        yield from (f"{mark} on {name}" for mark in marks if mark.startswith("kubehop.io/"))
    for name, machine in cluster.machines.items():
        if machine.job and machine.job.pending:
            yield f"a job on {name}"
        if layout.RENEWAL in machine.files:
            yield f"an unfinished renewal on {name}"
        for path in machine.glob(f"{layout.ROTATION_KEYS}*"):
            yield f"{name}:{path}"
