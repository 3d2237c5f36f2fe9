"""Real programs judge a plan's settings in the sandbox, on a node with a real containerd."""

import asyncio
import threading
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from kubehop import yamlio
from kubehop.checks.settings.verdicts import findings_of
from kubehop.errors import RefusedError
from kubehop.lab.build import conda, images, mirror
from kubehop.lab.spec import Spec
from kubehop.model import layout
from kubehop.model.layout import APISERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER
from kubehop.model.planning.plan import Hop
from kubehop.model.planning.steps import Send, Swap, Update
from kubehop.model.version import Version
from kubehop.observe.dry_starts import ask_programs, dry_starts
from tests.host.real_node import host  # noqa: F401
from tests.plan.example import (
    NEW,
    OLD,
    cluster,
    edited,
    node_of,
    planned,
    with_field,
    with_file,
    with_flags,
    with_node,
)
from tests.real_kubeadm import cluster_configuration

# ruff: noqa: F811

pytestmark = pytest.mark.real

PKI = "/etc/kubernetes/pki"
ETCD_IMAGE = "registry.k8s.io/etcd:3.5.15-0"
HELD = (
    ETCD_IMAGE,
    "registry.k8s.io/coredns/coredns:v1.11.3",
    f"registry.k8s.io/kube-proxy:v{OLD}",
    f"registry.k8s.io/kube-scheduler:v{OLD}",
)
PULL = r"""
registry=$1; shift
for image; do
  ctr -n k8s.io images pull --plain-http "$registry/${image#*/}" >/dev/null || exit 1
  ctr -n k8s.io images tag "$registry/${image#*/}" "$image" || exit 1
done
"""
# Mounts, snapshots and leases, and every file of the places that the programs write to.
TRACES = r"""
cat /proc/self/mounts; ctr -n k8s.io snapshots ls; ctr -n k8s.io leases ls -q; ls /run /tmp /mnt
find /etc/kubernetes /var/lib/etcd /var/log -type f -exec sha256sum {} +
"""
POLICY = "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Metadata}]\n"
AUTHENTICATION = "apiVersion: apiserver.config.k8s.io/v1beta1\nkind: AuthenticationConfiguration\n"
UNIT = f"""[Service]
EnvironmentFile=-/etc/default/kubelet
ExecStart=/usr/bin/kubelet --config={layout.KUBELET_CONFIG} $KUBELET_EXTRA_ARGS
"""
SMALL = with_node(cluster("cp1", "w1"), "cp1", runtime="containerd://1.7.24")


@pytest.fixture(scope="module")
def node(host, binaries, tmp_path_factory):
    """The host with kubeadm's certificates and kubeconfigs, and with the images of `HELD`."""
    site = tmp_path_factory.mktemp("site")
    images.publish(Spec(str(OLD)), site)
    server = mirror.server(site, "127.0.0.1", 0)
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    init = {
        "apiVersion": "kubeadm.k8s.io/v1beta4",
        "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": "10.77.0.11"},
        "nodeRegistration": {"name": "cp1", "criSocket": "unix:///run/containerd/containerd.sock"},
    }
    settings = cluster_configuration(str(NEW)) | {"encryptionAlgorithm": "ECDSA-P256"}

    async def set_up():
        await host.write("/srv/kubeadm.yaml", yamlio.dump(init, settings))
        for phase in ("certs", "kubeconfig"):
            command = 'unshare --net "$1" init phase "$2" all --config /srv/kubeadm.yaml'
            await host.run(command, str(binaries(str(NEW)) / "kubeadm"), phase)
        await host.run(PULL, f"127.0.0.1:{server.server_port}", *HELD)

    try:
        asyncio.run(set_up())
    finally:
        server.shutdown()
        server.server_close()
    return host


async def mirrored(host, node, version, name):
    return str(conda.binaries(str(version)) / name)


async def no_mirror(host, node, version, name):
    raise RefusedError(f"The mirror has no {name}. Add it.")


async def verdicts(node, snapshot, *steps, hop=OLD, find=mirrored, processes=None):
    """By subject, the outcome and the reason of each dry start that was not accepted."""
    machine = replace(node_of(snapshot, "cp1").machine, processes=processes or {})
    snapshot = with_node(snapshot, "cp1", machine=machine)
    starts = dry_starts(snapshot, [Hop(hop, steps, ())])
    assert starts
    access = SimpleNamespace(host=lambda _: node, cache=SimpleNamespace(find=find))
    nodes = {each.name: each for each in snapshot.nodes}
    said = await ask_programs(access, nodes, starts, [(s.subject, s.hop) for s in starts])
    return {each.subject: f"{each.outcome}: {each.reason}" for each in said}


def restart(*parts, sends=None):
    files = tuple(Send(path, "0" * 64, text) for path, text in (sends or {}).items())
    return Swap("cp1", OLD, (), restart=parts, sends=files)


def update(snapshot, key, path, value):
    return Update(key, snapshot.objects[key], with_field(snapshot, key, path, value).objects[key])


async def test_a_whole_upgrade_is_accepted_and_leaves_no_trace(node):
    log = f"{PKI}/audit.log"
    await node.write(f"{PKI}/policy.yaml", POLICY)
    await node.write(log, "an old line\n")
    audit = (f"--audit-policy-file={PKI}/policy.yaml", f"--audit-log-path={log}")
    snapshot = with_flags(SMALL, "cp1", APISERVER, *audit)
    [hop] = planned(snapshot).hops
    before = (await node.run(TRACES)).text
    said = await verdicts(node, snapshot, *hop.steps, hop=NEW)
    assert said == {"etcd on cp1": "later: cp1 does not hold registry.k8s.io/etcd:3.5.16-0"}
    assert await verdicts(node, SMALL, restart(ETCD)) == {}
    assert (await node.run(TRACES)).text == before


@pytest.mark.parametrize("version", ["1.23.6", "1.29.4", "1.34.3"])
async def test_other_releases_accept_and_refuse(node, version):
    snapshot, parts = SMALL, (APISERVER, CONTROLLER_MANAGER, SCHEDULER)
    for part in parts:
        snapshot = edited(snapshot, "cp1", part, f":v{OLD}", f":v{version}")
    hop = Version.parse(version)
    assert await verdicts(node, snapshot, restart(*parts), hop=hop) == {}
    snapshot = with_flags(snapshot, "cp1", APISERVER, "--enable-admission-plugins=EventRateLimit")
    said = await verdicts(node, snapshot, restart(APISERVER), hop=hop)
    assert said["kube-apiserver on cp1"].startswith("refused: ")
    assert '"EventRateLimit"' in said["kube-apiserver on cp1"]


@pytest.mark.parametrize(
    ("part", "flags", "sent", "reason"),
    [
        (
            APISERVER,
            [f"--authentication-config={PKI}/a b/new.yaml", "--oidc-client-id=x"],
            AUTHENTICATION,
            "authentication-config file and oidc-* flags are mutually exclusive",
        ),
        (
            APISERVER,
            [f"--audit-policy-file={PKI}/a b/new.yaml", "--audit-log-path=-"],
            POLICY.replace("Metadata", "Metadta"),
            'Unsupported value: "Metadta"',
        ),
        (APISERVER, ["--token-auth-file=/etc/passwd"], "", "/etc/passwd: no such file"),
        (CONTROLLER_MANAGER, ["--controllers=nodelifecyle"], "", '"nodelifecyle" is not in'),
        (SCHEDULER, ["--config=/etc/hosts"], "", "couldn't get version/kind"),
        (ETCD, ["--heartbeat-interval=900"], "", "at least as 5 times as --heartbeat-interval"),
        (ETCD, ["--feature-gates=A=true"], "", "flag provided but not defined: -feature-gates"),
    ],
)
async def test_a_static_pod_refuses(node, part, flags, sent, reason):
    await node.write("/etc/hosts", "127.0.0.1 localhost\n")
    snapshot = with_flags(SMALL, "cp1", part, *flags)
    said = await verdicts(node, snapshot, restart(part, sends={f"{PKI}/a b/new.yaml": sent}))
    assert said[f"{part} on cp1"].startswith("refused: ")
    assert reason in said[f"{part} on cp1"]


async def test_a_sent_file_is_judged_in_place_of_the_nodes_and_follows_no_link(node):
    await node.write("/srv/outside/policy.yaml", "kind: Broken\n")
    await node.run(f"ln -s /srv/outside/policy.yaml {PKI}/linked.yaml")
    flags = (f"--audit-policy-file={PKI}/linked.yaml", "--audit-log-path=/var/log/new/audit.log")
    snapshot = with_flags(SMALL, "cp1", APISERVER, *flags)
    assert "no such file" in (await verdicts(node, snapshot, restart(APISERVER))).popitem()[1]
    swap = restart(APISERVER, sends={f"{PKI}/linked.yaml": POLICY})
    assert await verdicts(node, snapshot, swap) == {}
    assert (await node.run("cat /srv/outside/policy.yaml")).text == "kind: Broken\n"


async def test_a_complaint_does_not_quote_the_keys_of_a_file(node):
    key = "c2VjcmV0c2VjcmV0c2Vjcg=="
    text = f"resources: [{{providers: [{{aescbc: {{keys: [{{name: a, s: {key}}}]}}}}]}}]\n"
    await node.write(f"{PKI}/enc.yaml", text)
    snapshot = with_flags(SMALL, "cp1", APISERVER, f"--encryption-provider-config={PKI}/enc.yaml")
    [said] = (await verdicts(node, snapshot, restart(APISERVER))).values()
    assert "'Kind' is missing" in said
    assert key not in said


async def test_a_complaint_hides_a_key_that_a_typo_made_a_field(node):
    key = "c2VjcmV0c2VjcmV0c2Vjcg=="
    await node.write(
        f"{PKI}/enc.yaml",
        "apiVersion: apiserver.config.k8s.io/v1\nkind: EncryptionConfiguration\nresources:\n"
        f"- providers: [{{aescbc: {{keys: [{{name: a, secret:{key}}}]}}}}]\n",
    )
    snapshot = with_flags(SMALL, "cp1", APISERVER, f"--encryption-provider-config={PKI}/enc.yaml")
    [said] = (await verdicts(node, snapshot, restart(APISERVER))).values()
    assert "unknown field" in said
    assert key[:8] not in said


@pytest.mark.parametrize("quiet", ["--log-level=warn", "--log-outputs=/var/lib/etcd/log"])
async def test_a_joined_etcd_with_a_quiet_log_is_accepted(node, quiet):
    snapshot = with_flags(SMALL, "cp1", ETCD, "--initial-cluster-state=existing", quiet)
    assert await verdicts(node, snapshot, restart(ETCD)) == {}


def with_volume(part, path, source):
    mount = f"    volumeMounts:\n    - {{name: own, mountPath: {path}}}\n"
    snapshot = edited(SMALL, "cp1", part, "    volumeMounts:\n", mount)
    return edited(
        snapshot, "cp1", part, "  volumes:\n", f"  volumes:\n  - {{name: own, {source}}}\n"
    )


async def test_a_volume_under_mnt_shows_with_what_is_mounted_inside_it(node):
    await node.run("mkdir -p /mnt/data/ram && mount -t tmpfs none /mnt/data/ram")
    try:
        await node.write("/mnt/data/ram/policy.yaml", POLICY)
        snapshot = with_volume(APISERVER, "/audit", "hostPath: {path: /mnt/data}")
        flags = ("--audit-policy-file=/audit/ram/policy.yaml", "--audit-log-path=-")
        snapshot = with_flags(snapshot, "cp1", APISERVER, *flags)
        assert await verdicts(node, snapshot, restart(APISERVER)) == {}
    finally:
        await node.run("umount /mnt/data/ram")


@pytest.mark.parametrize(("kind", "accepted"), [("FileOrCreate", True), ("File", False)])
async def test_a_volume_that_the_kubelet_would_create_is_there(node, kind, accepted):
    snapshot = with_volume(APISERVER, "/tokens", f"hostPath: {{path: /srv/new, type: {kind}}}")
    snapshot = with_flags(snapshot, "cp1", APISERVER, "--token-auth-file=/tokens")
    assert (await verdicts(node, snapshot, restart(APISERVER)) == {}) == accepted


async def test_a_pods_supplemental_groups_open_its_files(node):
    await node.run(
        "mkdir -p /srv/own; cp /etc/kubernetes/scheduler.conf /srv/own/conf; "
        "chown 0:77 /srv/own/conf; chmod 640 /srv/own/conf; chmod 755 /srv/own"
    )
    snapshot = with_volume(SCHEDULER, "/own", "hostPath: {path: /srv/own}")
    for flag in ("--", "--authentication-", "--authorization-"):
        old, new = f"{flag}kubeconfig=/etc/kubernetes/scheduler.conf", f"{flag}kubeconfig=/own/conf"
        snapshot = edited(snapshot, "cp1", SCHEDULER, old, new)
    said = {}
    for groups in ("[]", "[77]"):
        security = f"  securityContext:\n    runAsUser: 9\n    supplementalGroups: {groups}\n"
        changed = edited(snapshot, "cp1", SCHEDULER, "  securityContext:\n", security)
        said[groups] = list((await verdicts(node, changed, restart(SCHEDULER))).values())
    assert "permission denied" in said["[]"][0]
    assert said["[77]"] == []


async def test_a_corefile_that_needs_a_variable_of_a_secret_is_not_refused(node):
    path = "spec|template|spec|containers|0|envFrom"
    snapshot = with_field(SMALL, layout.COREDNS, path, [{"secretRef": {"name": "dns"}}])
    corefile = SMALL.data(layout.COREFILE)["Corefile"].replace("/etc/resolv.conf", "{$UPSTREAM}")
    said = await verdicts(node, snapshot, update(SMALL, layout.COREFILE, "data|Corefile", corefile))
    assert said["coredns"].startswith("unasked")


async def test_the_image_serves_where_the_mirror_has_no_binary(node):
    snapshot = with_flags(SMALL, "cp1", SCHEDULER, "--config=/missing")
    said = await verdicts(node, snapshot, restart(SCHEDULER, APISERVER), find=no_mirror)
    assert said == {
        "kube-scheduler on cp1": "refused: open /missing: no such file or directory",
        "kube-apiserver on cp1": f"later: cp1 does not hold registry.k8s.io/{APISERVER}:v{OLD}",
    }


async def test_with_another_runtime_the_running_program_is_asked(node):
    started = "unshare --net etcd --data-dir=/srv/data --listen-peer-urls=unix://p:1 "
    started += "--listen-client-urls=unix://c:1 --advertise-client-urls=unix://c:1"
    pid = (await node.run(f"cd /srv; {started} >/dev/null 2>&1 & echo $!")).text.strip()
    await node.run(f'until [ "$(cat /proc/{pid}/comm)" = etcd ]; do sleep 0.1; done')
    snapshot = with_node(cluster("cp1"), "cp1", runtime="cri-o://1.31.2")
    snapshot = with_flags(snapshot, "cp1", ETCD, "--heartbeat-interval=900")
    process = replace(node_of(snapshot, "cp1").machine.processes[ETCD], pid=int(pid))
    try:
        said = await verdicts(node, snapshot, restart(ETCD), processes={ETCD: process})
        assert said["etcd on cp1"].startswith("refused")
    finally:
        await node.run(f"kill {pid}")
    stopped = with_node(SMALL, "cp1", runtime="cri-o://1.31.2")
    assert (await verdicts(node, stopped, restart(ETCD)))["etcd on cp1"].startswith("unasked")


async def test_what_the_sandbox_lacks_is_no_refusal(node):
    snapshot = with_volume(SCHEDULER, "/made", "emptyDir: {}")
    snapshot = with_flags(snapshot, "cp1", SCHEDULER, "--config=/made/config.yaml")
    [said] = (await verdicts(node, snapshot, restart(SCHEDULER))).values()
    assert said.startswith("unasked: it needs what the sandbox does not have")


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("cache 30", "cache 60", None),
        ("loadbalance", "loadbalnce", "Unknown directive 'loadbalnce'"),
        ("max_concurrent", "max", "unknown property 'max'"),
    ],
)
async def test_coredns_judges_the_corefile(node, old, new, reason):
    corefile = SMALL.data(layout.COREFILE)["Corefile"].replace(old, new)
    said = await verdicts(node, SMALL, update(SMALL, layout.COREFILE, "data|Corefile", corefile))
    assert list(said) == (["coredns"] if reason else [])
    assert all(each.startswith("refused") and reason in each for each in said.values())


@pytest.mark.parametrize("find", [mirrored, no_mirror])
async def test_kube_proxy_judges_its_config(node, find):
    config = yamlio.load(SMALL.data(layout.PROXY_CONFIG)["config.conf"], "")

    def with_config(**fields):
        return update(SMALL, layout.PROXY_CONFIG, "data|config.conf", yamlio.dump(config | fields))

    assert await verdicts(node, SMALL, with_config(mode="nftables"), find=find) == {}
    said = await verdicts(node, SMALL, with_config(nodePortAddresses=["eth0"]), find=find)
    assert said["kube-proxy"].startswith("refused")
    assert '"eth0"' in said["kube-proxy"]


async def test_a_kubelet_stands_for_those_that_are_alike_and_reads_its_drop_ins(node):
    snapshot = cluster()
    for name in ("w1", "w2"):
        config = node_of(snapshot, "w2").text(layout.KUBELET_CONFIG)
        snapshot = with_file(snapshot, name, layout.KUBELET_CONFIG, f"{config}providerID: {name}\n")
        extra = f"KUBELET_EXTRA_ARGS=--config-dir=/etc/kubelet.d --provider-id=x://{name}\n"
        snapshot = with_file(snapshot, name, "/etc/default/kubelet", extra)
        snapshot = with_file(snapshot, name, "/etc/systemd/system/kubelet.service", UNIT)
        head = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
        snapshot = with_file(snapshot, name, "/etc/kubelet.d/a.conf", f"{head}podPidsLimit: 9\n")
        text = f"{head}imageGCLowThresholdPercent: 100\n"
        snapshot = with_file(snapshot, name, "/etc/kubelet.d/b.conf", text)
    starts = dry_starts(
        snapshot, [Hop(NEW, tuple(Swap(n, NEW, (), kubelet=NEW) for n in ("cp1", "w1", "w2")), ())]
    )
    access = SimpleNamespace(host=lambda _: node, cache=SimpleNamespace(find=mirrored))
    nodes = {each.name: each for each in snapshot.nodes}
    said = await ask_programs(access, nodes, starts, [(s.subject, s.hop) for s in starts])
    [finding] = findings_of(said)
    assert (finding.check, finding.subject) == ("RejectedSetting", "kubelet on w1")
    assert "must be less than imageGCHighThresholdPercent" in finding.message
    assert finding.message.endswith("1 other node(s) have the same settings.")
