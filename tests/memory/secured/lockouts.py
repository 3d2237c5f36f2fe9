"""Who cannot talk to whom, or read what, with the keys that each process has loaded."""

import base64
import json
import re

from kubehop.facts.endpoints import host_of
from kubehop.model import layout
from kubehop.model.layout import APISERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER
from tests.memory import pki
from tests.memory.secured import chains, servers
from tests.memory.secured.servers import end_of, loaded


def lockouts(cluster):
    """List each one in words. What does not run is locked out of nothing."""
    checks = (*_of_etcd(cluster), *_of_signers(cluster))
    for machine in map(cluster.machines.get, cluster.running(APISERVER)):
        own = (*_of_clients(cluster, machine), *_of_data(cluster, machine))
        checks += tuple((f"{what} at {machine.name}", works) for what, works in own)
    return [what for what, works in checks if not works]


def _connects(cluster, client, server):
    now = cluster.clock.now
    is_trusted = chains.accepts(client.trusted, server.own, now)
    return is_trusted and (not client.own or chains.accepts(server.trusted, client.own, now))


def _of_etcd(cluster):
    members = list(map(cluster.machines.get, cluster.running(ETCD)))
    peer = ("--peer-trusted-ca-file", "--peer-cert-file", "--peer-key-file")
    for one in members:
        for other in members:
            ends = end_of(one, ETCD, *peer), end_of(other, ETCD, *peer)
            yield f"etcd of {one.name} at {other.name}", _connects(cluster, *ends)
        if APISERVER in one.processes:
            client = end_of(one, APISERVER, "--etcd-cafile", "--etcd-certfile", "--etcd-keyfile")
            server = end_of(one, ETCD, "--trusted-ca-file", "--cert-file", "--key-file")
            yield f"the API server of {one.name} at etcd", _connects(cluster, client, server)


def _of_signers(cluster):
    for machine in map(cluster.machines.get, cluster.running(CONTROLLER_MANAGER)):
        own = ("--cluster-signing-cert-file", "--cluster-signing-key-file")
        ca, pair = end_of(machine, CONTROLLER_MANAGER, own[0], *own)
        is_alone = len(chains.certificates(ca)) == 1  # With two it does not start.
        yield (
            f"the signer on {machine.name}",
            is_alone and chains.accepts(ca, pair, cluster.clock.now),
        )


def _of_clients(cluster, machine):
    server, now = servers.api_server(machine), cluster.clock.now
    to_kubelets = ("--kubelet-client-certificate", "--kubelet-client-key")
    for node in map(cluster.machines.get, cluster.running("kubelet")):
        files = node.loaded["kubelet"]
        login = chains.login_in(files[layout.KUBELET_CONF], files)
        yield f"the kubelet of {node.name}", _connects(cluster, login, server)
        host = host_of(re.search(r"server: (\S+)", files[layout.KUBELET_CONF])[1])
        is_named = host in pki.read(server.own).names
        yield f"the name {host}", is_named or (host in node.addresses and node is not machine)
        trusted, own = files["/etc/kubernetes/pki/ca.crt"], loaded(machine, APISERVER, *to_kubelets)
        yield f"the logs of {node.name}", chains.accepts(trusted, own, now)
        if admin := node.text(layout.ADMIN_CONF):
            yield f"admin.conf of {node.name}", _connects(cluster, chains.login_in(admin), server)
    for part in machine.processes.keys() & {CONTROLLER_MANAGER, SCHEDULER}:
        yield (
            part,
            _connects(cluster, chains.login_in(loaded(machine, part, "--kubeconfig")), server),
        )
    for name, uid in _living_pods(cluster):
        yield f"the CA of {name}", chains.accepts(cluster.secured.trusted[uid], server.own, now)
    maps = cluster.api.objects["configmaps"]
    joiner = chains.login_in(maps["cluster-info"]["data"]["kubeconfig"])
    yield "a joining node", _connects(cluster, joiner, server)
    if published := maps.get("extension-apiserver-authentication"):
        proxy = loaded(machine, APISERVER, "--proxy-client-cert-file", "--proxy-client-key-file")
        trusted = published["data"]["requestheader-client-ca-file"]
        yield "an extension", chains.accepts(trusted, proxy, now)


def _of_data(cluster, machine):
    secured, token_keys = cluster.secured, servers.token_keys(machine)
    for name, uid in _living_pods(cluster):
        yield f"the token of {name}", secured.tokens[uid][1] in token_keys
    for other in map(cluster.machines.get, cluster.running(APISERVER)):
        yield f"a token from {other.name}", servers.signing_key(other) in token_keys
        written = servers.encryption_keys(other)[0]
        yield f"a Secret from {other.name}", written in servers.encryption_keys(machine)
    for name, secret in cluster.api.objects["secrets"].items():
        yield f"the Secret {name}", secret.get("sealed") in servers.encryption_keys(machine)
        if token := secret["data"].get("token"):
            header = base64.urlsafe_b64decode(chains.decoded(token).partition(".")[0] + "==")
            yield f"the token in {name}", json.loads(header)["kid"] in token_keys


def _living_pods(cluster):
    for name, pod in cluster.api.objects["pods"].items():
        uid = pod["metadata"]["uid"]
        if uid in cluster.secured.tokens and cluster.machines[pod["spec"]["nodeName"]].processes:
            yield name.partition("-")[0], uid
