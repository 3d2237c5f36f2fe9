"""A restore brings back what the saved pods need, or names it before it stops anything."""

import hashlib
import random
import sys
import tarfile

import pytest

from kubehop.errors import RefusedError
from kubehop.model import layout

pytestmark = pytest.mark.real

ADMISSION = """apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins: [{name: ImagePolicyWebhook, path: images.yaml}]
"""
IMAGES = "imagePolicy: {kubeConfigFile: /policy/hook/kubeconfig}"
KUBECONFIG = "kind: Config\nclusters: [{name: a, cluster: {certificate-authority: ../ca.pem}}]"
CHAIN = {
    "/etc/admission/admission.yaml": ADMISSION,
    "/etc/admission/images.yaml": IMAGES,
    "/etc/admission/hook/kubeconfig": KUBECONFIG,
    "/etc/admission/ca.pem": "a CA",
}
BALANCER = """kind: Pod
metadata: {name: balancer}
spec:
  containers:
  - name: haproxy
    volumeMounts:
    - {name: config, mountPath: /usr/local/etc/haproxy/haproxy.cfg, readOnly: true}
    - {name: nginx, mountPath: /etc/nginx}
    - {name: state, mountPath: /state}
    - {name: zone, mountPath: /etc/timezone}
  volumes:
  - {name: config, hostPath: {path: /var/lib/lb/haproxy.cfg, type: FileOrCreate}}
  - {name: nginx, hostPath: {path: /etc/nginx}}
  - {name: state, hostPath: {path: /var/lib/lb/state, type: File}}
  - {name: zone, hostPath: {path: /etc/timezone}}
"""
KMS = """kind: EncryptionConfiguration
resources:
- resources: [secrets]
  providers: [{kms: {apiVersion: v2, name: vault, endpoint: "unix:///kms/plugin.sock"}}]
"""
PLUGIN = """kind: Pod
metadata: {name: kms}
spec:
  containers: [{name: kms, volumeMounts: [{name: socket, mountPath: /out}]}]
  volumes: [{name: socket, hostPath: {path: /run/kms, type: DirectoryOrCreate}}]
"""


def with_admission(pair):
    for path, text in CHAIN.items():
        pair.cp.put(path, text)
    pair.mount(
        "/etc/admission", "/policy", "--admission-control-config-file=/policy/admission.yaml"
    )


async def test_files_go_back_wherever_they_lie_and_whatever_their_size(pair):
    cp, tokens = pair.cp, random.Random(0).randbytes(2**16) * 800  # 67 MiB in base64.
    with_admission(pair)
    cp.put("/var/lib/tokens.csv", tokens)
    pair.mount("/var/lib/tokens.csv", "/tokens", "--token-auth-file=/tokens", kind="File")
    inputs = {"/var/lib/lb/haproxy.cfg": "backend a", "/etc/nginx/conf.d/a.conf": "server a"}
    others = {"/var/lib/lb/state": "old", "/etc/timezone": "UTC", "/etc/admission/notes": "old"}
    for path, text in {**inputs, **others, f"{layout.MANIFESTS}/lb.yaml": BALANCER}.items():
        cp.put(path, text)
    cp.sh("chown 99:98 /var/lib/lb/haproxy.cfg && chmod 640 /var/lib/lb/haproxy.cfg")
    folder = await pair.back_up()
    cp.sh("rm -r /etc/admission /etc/nginx /var/lib/lb/haproxy.cfg")
    for path in (*others, "/var/lib/tokens.csv"):
        cp.put(path, "new")

    done = await pair.restore(folder)
    assert {path: cp.read(path) for path in CHAIN | inputs} == CHAIN | inputs
    assert (
        cp.sh("sha256sum /var/lib/tokens.csv")[:64].decode() == hashlib.sha256(tokens).hexdigest()
    )
    assert cp.read(f"{layout.HOME}/restore/{done.attempt.id}/var/lib/tokens.csv") == "new"
    assert cp.sh("stat -c '%u:%g %a' /var/lib/lb/haproxy.cfg") == b"99:98 640\n"
    assert {cp.read(path) for path in others} == {"new"}
    assert "/etc/admission/ca.pem goes back on cp1" in pair.question


async def test_a_file_that_an_older_backup_lacks_must_be_on_the_node(pair):
    with_admission(pair)
    folder = await pair.back_up()
    pair.repack(folder, lambda path: path not in CHAIN)
    pair.cp.sh("mv /etc/admission/ca.pem /etc/aside")
    with pytest.raises(RefusedError, match=r"cp1:/etc/admission/ca.pem: This path is neither"):
        await pair.restore(folder)
    pair.assert_untouched()
    pair.cp.sh("mv /etc/aside /etc/admission/ca.pem")
    await pair.restore(folder)


async def test_a_kms_socket_that_is_gone_is_named(pair):
    pair.cp.put("/etc/enc/enc.yaml", KMS)
    pair.mount("/etc/enc", "/etc/enc", "--encryption-provider-config=/etc/enc/enc.yaml")
    pair.mount("/run/kms", "/kms")
    pair.cp.put(f"{layout.MANIFESTS}/kms.yaml", PLUGIN)
    folder = await pair.back_up()
    with pytest.raises(RefusedError, match=r"cp1:/run/kms/plugin.sock: No socket is at this path"):
        await pair.restore(folder)
    pair.assert_untouched()

    pair.cp.sh(f"rm {layout.MANIFESTS}/kms.yaml")  # The plugin now comes back with its manifest.
    await pair.restore(folder)
    assert pair.cp.read(f"{layout.MANIFESTS}/kms.yaml") == PLUGIN

    bind = "import socket; socket.socket(socket.AF_UNIX).bind('/run/kms/plugin.sock')"
    pair.cp.sh(f'mkdir -p /run/kms && {sys.executable} -c "{bind}"')
    await pair.restore(folder)


async def test_a_saved_file_that_nothing_needs_is_not_written(pair, tmp_path):
    with_admission(pair)
    folder = await pair.back_up()
    strays = ["etc/stray/job", "etc/admission/unnamed", "var/lib/kubelet/pods/a/etc-hosts"]
    for name in strays:
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text("stray")
    pair.repack(folder, lambda _: True, extra=tmp_path)
    await pair.restore(folder)
    assert pair.cp.sh(f"cd / && ls {' '.join(strays)} || :") == b""


async def test_a_restore_looks_again_after_its_question(pair):
    def upgrade():
        pair.worker.put("/usr/local/sbin/kubelet", "#!/bin/sh\necho Kubernetes v1.33.4")

    folder = await pair.back_up()
    with pytest.raises(RefusedError, match=r"w1: its kubelet is now 1.33.4"):
        await pair.restore(folder, meanwhile=upgrade)
    pair.assert_untouched()


async def test_a_backup_names_the_large_files_that_it_leaves_out(pair):
    pair.cp.sh("cd /etc/kubernetes && truncate -s 5M 'old audit.log' tokens.csv")
    pair.mount("/etc/kubernetes/tokens.csv", "/tokens", "--token-auth-file=/tokens", kind="File")
    folder = await pair.back_up()
    with tarfile.open(folder / "cp1.tar.gz") as archive:
        large = [each.name for each in archive if each.size > 2**22]
    assert large == ["etc/kubernetes/tokens.csv"]
    [warning] = [event for event in pair.events if event.kind == "warning"]
    assert warning.subject == "cp1"
    assert "/etc/kubernetes/old audit.log" in warning.message
    assert "tokens.csv" not in warning.message
