"""What years of neglect do to a lab: certificates run out, and etcd fills up."""

import base64
import json
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from kubehop import yamlio
from kubehop.lab.exercise.hand_edits import add_flags, await_flag, edit_file
from kubehop.model import layout
from kubehop.model.cluster.machine import signer_of
from tests import real_cluster as real

PKI = "/etc/kubernetes/pki"
CLIENT = f"{layout.KUBELET_PKI}/kubelet-client-current.pem"
SERVING = f"{layout.KUBELET_PKI}/kubelet.crt"
QUOTA = f"--quota-backend-bytes={24 * 2**20}"
_PEM = serialization.Encoding.PEM
_KILL = """
for p in /proc/[0-9]*; do
  case $(cat $p/comm) in etcd | kube-apiserver | kube-controller | kube-scheduler)
    kill -KILL ${p#/proc/} ;;
  esac
done 2>/dev/null
"""


def expire_everything(lab):
    """Date back every leaf, the operator's included, and restart what has read one.

    No kubelet starts with an expired certificate, so the control plane stays down, as after a
    reboot. The other pods go on running.
    """
    names = ("ca", "etcd/ca", "front-proxy-ca")
    keys = {name: _key(lab.ssh("cp1", f"cat {PKI}/{name}.key")) for name in names}
    for node in lab.nodes:
        lab.ssh(node, "systemctl stop kubelet")
        leaves = lab.ssh(node, f"ls {PKI}/*.crt {PKI}/etcd/*.crt", check=False).split()
        for path in (each for each in leaves if not each.endswith("ca.crt")):
            signer = keys[signer_of(path.removeprefix(f"{PKI}/").removesuffix(".crt"))]
            _rewrite(lab, node, path, lambda pem, signer=signer: _expired(pem, signer))
        _rewrite(lab, node, CLIENT, lambda pem: _expired(pem, keys["ca"]))
        _rewrite(lab, node, SERVING, lambda pem: _expired(pem, keys["ca"]))
        for path in lab.ssh(node, "ls /etc/kubernetes/*.conf").split():
            _rewrite(lab, node, path, lambda text: _expired_kubeconfig(text, keys["ca"]))
    for node in lab.nodes:
        lab.ssh(node, f"{_KILL}\nsystemctl start kubelet")
    lab.kubeconfig.write_text(_expired_kubeconfig(lab.kubeconfig.read_text(), keys["ca"]))


def expire_the_cas(lab):
    """Date back every copy of each CA, and then every leaf."""
    swaps = {}
    for name in ("ca", "etcd/ca", "front-proxy-ca"):
        pem = lab.ssh("cp1", f"cat {PKI}/{name}.crt")
        swaps[pem] = _expired(pem, _key(lab.ssh("cp1", f"cat {PKI}/{name}.key")))
        old, new = (base64.b64encode(each.encode()).decode() for each in (pem, swaps[pem]))
        swaps[old] = new

    def dated_back(text):
        for old, new in swaps.items():
            text = text.replace(old, new)
        return text

    for node in real.control_planes(lab):  # It would put the API's copies back.
        lab.ssh(node, f"kill -STOP {real.pid(lab, node, layout.CONTROLLER_MANAGER)}")
    for each in real.get(lab, "configmaps", "--all-namespaces")["items"]:
        data = each.get("data", {})
        if (older := {name: dated_back(text) for name, text in data.items()}) != data:
            lab.kubectl("replace", "--filename=-", stdin=json.dumps(each | {"data": older}))
    for node in lab.nodes:
        copies = f"ls {PKI}/*ca.crt {PKI}/etcd/ca.crt /etc/kubernetes/*.conf"
        for path in lab.ssh(node, copies, check=False).split():
            _rewrite(lab, node, path, dated_back)
    lab.kubeconfig.write_text(dated_back(lab.kubeconfig.read_text()))
    expire_everything(lab)


def fill_etcd(lab):
    """Lower the quota, and overwrite one key until etcd raises NOSPACE."""
    for node in real.control_planes(lab):
        if QUOTA not in lab.ssh(node, f"cat {layout.path_of(layout.ETCD)}"):
            edit_file(lab, node, layout.path_of(layout.ETCD), add_flags(QUOTA))
            await_flag(lab, node, QUOTA)
            real.settle_api(lab)
    put = f"head -c 750000 /dev/urandom | base64 -w0 | {real.ETCDCTL} put /filler"
    lab.ssh("cp1", f"for n in $(seq 60); do {put} || break; done", check=False)
    assert "NOSPACE" in lab.ssh("cp1", f"{real.ETCDCTL} alarm list")


def containers(lab):
    """By pod, the IDs of the containers that are not the control plane's."""
    pods = real.get(lab, "pods", "--all-namespaces", "--selector=tier!=control-plane")["items"]
    return {
        pod["metadata"]["name"]: [
            each["containerID"] for each in pod["status"]["containerStatuses"]
        ]
        for pod in pods
    }


def _rewrite(lab, node, path, change):
    lab.ssh(node, f"cat >{path}", change(lab.ssh(node, f"cat {path}")))


def _key(pem):
    return serialization.load_pem_private_key(pem.encode(), None)


def _expired(pem, signer):
    """Replace the first certificate of a file. A key or a chain behind it stays."""
    old, end = x509.load_pem_x509_certificate(pem.encode()), datetime.now(UTC) - timedelta(days=3)
    fields = (old.issuer, old.subject, old.public_key(), old.serial_number)
    builder = x509.CertificateBuilder(*fields, end - timedelta(days=365), end, list(old.extensions))
    new = builder.sign(signer, hashes.SHA256())
    assert old.public_bytes(_PEM).decode() in pem
    return pem.replace(old.public_bytes(_PEM).decode(), new.public_bytes(_PEM).decode())


def _expired_kubeconfig(text, signer):
    config = yamlio.load(text, "a kubeconfig")
    user = config["users"][0]["user"]
    if data := user.get("client-certificate-data"):
        pem = _expired(base64.b64decode(data).decode(), signer)
        user["client-certificate-data"] = base64.b64encode(pem.encode()).decode()
    return yamlio.dump(config)
