"""Give the example cluster the keys and kubeconfigs that kubeadm would."""

from datetime import timedelta
from functools import cache

from kubehop.model import layout
from kubehop.model.cluster.machine import signer_of
from tests.memory import controllers, example, pki
from tests.memory.machine import PKI
from tests.memory.secured import chains
from tests.memory.secured.state import TOKEN_SECRET, Secured

ENDPOINT = "10.77.0.1:6443"
NEW_NAME = "api.example.com"
"""Another name of that address."""
KUBELET_CLIENT = f"{layout.KUBELET_PKI}/kubelet-client-current.pem"


def cluster(*names, expired=()):
    """Return a new cluster of those nodes. `expired` names CAs, such as `etcd/ca`."""
    return _cluster(names, expired).copy()


def add_pod(cluster, name, node, owner=None, **spec):
    """Start a pod that nothing replaces. `owner` is its controller's kind and name."""
    template = {"metadata": {"labels": {}}, "spec": {"containers": [], **spec}}
    owned = controllers.owned_by(*owner) if owner else {}
    cluster.api.create("pods", controllers.pod(name, template, node, **owned))
    cluster.wait(1)
    cluster.wait(10)


def use_token_secret(cluster):
    labels = {"kubernetes.io/legacy-token-last-used": f"{cluster.clock.now:%Y-%m-%d}"}
    cluster.api.patch("secrets", "legacy", {"metadata": {"labels": labels}})


@cache
def _cluster(names, expired):
    built = example.cluster(*names)
    now, first = built.clock.now, built.machines["cp1"]
    authorities = {}
    for name, pem in first.certificates().items():
        if name == signer_of(name):
            own, life = pki.read(pem), timedelta(days=-1 if name in expired else 200)
            authorities[name] = chains.issue(own.subject, own.names, now + life)
    token_key, built.authority = chains.new_key(), authorities["ca"][0]
    for machine in built.machines.values():
        _certify(machine, authorities, now + timedelta(days=100))
        if machine.control_plane:
            machine.write(f"{PKI}/sa.key", token_key)
            machine.write(f"{PKI}/sa.pub", chains.public_pem(token_key))
        for name in list(machine.processes):
            machine.start(name)
        machine.counts.clear()
    built.names[NEW_NAME] = "10.77.0.1"
    built.secured = Secured(chains.login_in(first.text(layout.ADMIN_CONF)).own)
    texts = (file.text for each in built.machines.values() for file in each.files.values())
    built.secured.originals = frozenset(chains.blocks(chains.unfolded("".join(texts))))
    _add_objects(built)
    built.wait(1)
    built.wait(10)
    assert bool(built.secured.lockouts) == bool(expired), built.secured.lockouts
    return built


def _certify(machine, authorities, until):
    for name, pem in machine.certificates().items():
        old, signer = pki.read(pem), authorities[signer_of(name)]
        pair = (
            signer if name in authorities else chains.issue(old.subject, old.names, until, signer)
        )
        if not name.endswith(".conf"):
            machine.write(f"{PKI}/{name}.crt", pair[0])
            machine.write(f"{PKI}/{name}.key", pair[1] if machine.control_plane else None)
            continue
        halves = ("client-certificate-data", "client-key-data")
        user = dict(zip(halves, map(chains.encoded, pair), strict=True))
        if name == "kubelet.conf":
            machine.write(KUBELET_CLIENT, "".join(pair))
            user = dict.fromkeys(("client-certificate", "client-key"), KUBELET_CLIENT)
        machine.write(
            f"/etc/kubernetes/{name}", chains.kubeconfig(machine.servers[name], signer[0], user)
        )


def _add_objects(built):
    api = built.api
    root = {"metadata": {"namespace": "kube-system"}, "data": {"ca.crt": built.authority}}
    api.patch("configmaps", "kube-root-ca.crt", root)
    metadata = {"name": "cluster-info", "namespace": "kube-public"}
    data = {"kubeconfig": chains.kubeconfig(f"https://{ENDPOINT}", built.authority)}
    api.create("configmaps", {"metadata": metadata, "data": data})
    for name, kind in (("password", "Opaque"), ("legacy", TOKEN_SECRET)):
        metadata = {"name": name, "namespace": "kube-system"}
        api.create("secrets", {"metadata": metadata, "type": kind, "data": {}})
