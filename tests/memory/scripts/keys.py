"""The scripts of the rotations. Only a cluster from `tests.memory.secured` can answer them."""

import base64
import json

from nacl.secret import SecretBox

from kubehop.facts.endpoints import host_of
from kubehop.host.transport import Result
from kubehop.model import layout
from tests.memory import pki
from tests.memory.scripts.shell import encoded, handles, lines
from tests.memory.secured import servers
from tests.memory.secured.state import header_of


@handles('rm -rf "$HOME_DIR/rotation.json"')
def remove_keys(shell):
    for path in shell.machine.glob(layout.ROTATION_FILE, f"{layout.ROTATION_KEYS}/*"):
        shell.machine.write(path, None)
    shell.changed("remove a rotation's keys")


@handles("<tokens.sh>")
def tokens(shell, verb, *arguments):
    cluster = shell.cluster
    if verb == "stale":
        return f"{cluster.secured.stale_requests * cluster.clock.elapsed:.0f}\n"
    assert (verb, *arguments) == ("mounted", "/var/lib/kubelet/pods")
    pods = cluster.api.objects["pods"].values()
    own = {pod["metadata"]["uid"] for pod in pods if pod["spec"]["nodeName"] == shell.machine.name}
    held = cluster.secured.tokens.items()
    return lines(f"{uid} {header_of(key)}" for uid, (_, key) in held if uid in own)


@handles('stat -L -c %Y -- "$1" && head')
def read_encryption_config(shell, path):
    return lines([shell.machine.files[path].modified, shell.machine.text(path)])


@handles("<heads.sh>")
def heads(shell, script, body, path, *access):
    assert base64.b64decode(json.loads(body)["key"]) == b"/registry/secrets/"
    fields = []
    for name, key in (servers.sealed(shell.cluster) | shell.cluster.secured.unserved).items():
        value = b"k8s\0" + name.encode() * 8
        if key:
            key_name, secret = key.split()
            box = SecretBox(base64.b64decode(secret))
            value = f"k8s:enc:secretbox:v1:{key_name}:".encode() + box.encrypt(value)
        stored = f"/registry/secrets/kube-system/{name}"
        fields += [f'"key":"{encoded(stored)}"', f'"value":"{encoded(value)}"']
    return lines(fields)


def reach(shell, server, server_name=None):
    """Answer for the load balancer, which has each API server behind it."""
    cluster, host = shell.cluster, host_of(server.removeprefix("--server="))
    for machine in map(cluster.machines.get, cluster.serving()):
        if cluster.names.get(host, host) not in ("10.77.0.1", *machine.addresses):
            continue
        names = pki.read(machine.processes[layout.APISERVER].certificate).names
        if (server_name or host).removeprefix("--tls-server-name=") not in names:
            return Result(1, b"", f"x509: certificate is not valid for {host}")
        return "{}"
    return Result(1, b"", f"dial tcp: lookup {host}: no such host")
