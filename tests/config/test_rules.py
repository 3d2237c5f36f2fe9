"""The words of the rules, the choice of a release, and the rules in a change of settings."""

import random
from pathlib import Path

import pytest
from msgspec.structs import replace

from kubehop import yamlio
from kubehop.config.documents.validate import validate
from kubehop.config.schema import API_VERSIONS
from kubehop.config.settings import assign, changes, overlay, require_valid, to_text
from kubehop.errors import InputError
from kubehop.model.version import Version

CLUSTER = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\n"
JOIN = CLUSTER.replace("Cluster", "Join")
KUBELET = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
NO_QOS = KUBELET + "featureGates: {MemoryQoS: false}\n"
SYSCTLS = KUBELET + "defaultPodSysctls: {net.ipv4.ip_forward: '1'}\n"
SWAP = KUBELET + "featureGates: {NodeSwap: true}\nmemorySwap: {swapBehavior: UnlimitedSwap}\n"


def complaint(text, release=None):
    with pytest.raises(InputError) as error:
        validate(text, "f", release and Version.parse(release))
    return str(error.value)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (KUBELET + "port: 70000", "f, line 3: port must be 65535 or less, not 70000. Correct it."),
        (
            KUBELET + "imageGCHighThresholdPercent: 70",
            "line 3: imageGCHighThresholdPercent is 70, and must be above "
            "imageGCLowThresholdPercent, which is 80. Change one of them.",
        ),
        (
            CLUSTER + "featureGates:\n  PublicKeysECDSA: true\n  NodeSwap: true",
            "f, line 5: featureGates.NodeSwap is not one of kubeadm's own gates.",
        ),
        (CLUSTER + "controlPlaneEndpoint: https://a:6443", "must be HOST or HOST:PORT"),
        (JOIN, "f, line 1: discovery needs either bootstrapToken or file."),
        (CLUSTER.replace("Cluster", "Upgrade") + "node: {patches: {directory: a}}", "absolute"),
        (CLUSTER.replace("Cluster", "Reset") + "unmountFlags: [FORCE]", "Did you mean MNT_FORCE?"),
        # The kubelet reads these only once it has reached its runtime.
        (KUBELET + "evictionHard: {memory.availabel: 1Gi}", "Did you mean memory.available?"),
        (KUBELET + "evictionHard: {memory.available: 100MB}", "a quantity above zero"),
        (KUBELET + "evictionHard: {nodefs.available: 101%}", "from 0% to 100%"),
        (KUBELET + "evictionSoft: {memory.available: 1Gi}", "has no grace period"),
        (KUBELET + "evictionSoftGracePeriod: {pid.available: '30'}", "a duration"),
        (KUBELET + "evictionMinimumReclaim: {pid.available: 0%}", "a percentage above zero"),
        (KUBELET + "kubeReserved: {disk: 1Gi}", "one of cpu, memory, ephemeral-storage, pid"),
        (KUBELET + "systemReserved: {memory: -1Gi}", "not negative"),
        (KUBELET + "containerLogMaxSize: 10MB", "a quantity"),
        (KUBELET + "containerLogMaxFiles: 1", "2 or more"),
    ],
)
def test_a_mistake_is_explained(text, said):
    assert said in complaint(text)


@pytest.mark.parametrize(
    "text",
    [
        KUBELET + "evictionHard: {}",
        KUBELET + "evictionSoft: {nodefs.available: 0%, memory.available: 7.5%}\n"
        "evictionSoftGracePeriod: {memory.available: 1m30s}\n"
        "evictionMinimumReclaim: {memory.available: 0Mi, nodefs.available: 5%}\n"
        "kubeReserved: {cpu: '0', pid: '1000', ephemeral-storage: 1Gi}",
        KUBELET + "featureGates: {AllAlpha: true}\ncpuCFSQuotaPeriod: 10ms",
        CLUSTER + "kubernetesVersion: stable-1.33",
        CLUSTER + "kubernetesVersion: v1.99.0\nfeatureGates: {OfTheFuture: true}",
        ".:5353\n{\n    whoami\n}\n",
        "# ours\na.example,\nb.example:53\n\n{\n  whoami\n}\n",
        "{$ZONE}:53 {\n  template IN A {\n    match ^a[{]\n  }\n}\n",
        ".:53\nwhoami\n",
        '{\n"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "ClusterConfiguration", "dns": {\n}}',
    ],
)
def test_a_good_file_passes(text):
    assert len(validate(text, "f")) == 1


def test_the_release_is_the_one_named_or_the_files_or_any():
    assert validate(SWAP, "f")
    assert "the kubelet 1.30 does not know" in complaint(SWAP, "1.30.3")
    both = f"{CLUSTER}kubernetesVersion: v1.32.0\n---\n{SWAP}"
    assert "line 8: memorySwap.swapBehavior is UnlimitedSwap" in complaint(both)
    assert "the kubelet 1.31 " in complaint(both, "1.31")
    # With its gate at the default, no release takes it.
    assert "NoSwap, LimitedSwap" in complaint(KUBELET + "memorySwap: {swapBehavior: UnlimitedSwap}")


@pytest.mark.parametrize(
    ("text", "first", "said"),
    [
        (KUBELET + "featureGates: {ExecProbeTimeout: false}", 35, "locked to the other value"),
        (KUBELET + "featureGates: {GitRepoVolumeDriver: true}", 36, "locked to the other value"),
        (KUBELET + "featureGates: {MemoryManager: true}", 36, "is gone"),
        (KUBELET + "featureGates: {GracefulNodeShutdown: false}", 35, "depend on it"),
        (KUBELET + "logging: {flushFrequency: -5s}", 35, "above 0s"),
        (KUBELET + "imageMinimumGCAge: -1m", 36, "0s or more"),
        (NO_QOS + "memoryThrottlingFactor: 0.8", 37, "Set featureGates.MemoryQoS to true"),
        (CLUSTER + "etcd: {external: {caFile: /ca}}", 37, "has no endpoints"),
    ],
)
def test_a_rule_starts_with_its_release(text, first, said):
    assert validate(text, "f", Version(1, first - 1))
    assert said in complaint(text, f"1.{first}")
    assert said in complaint(text, "1.37")


@pytest.mark.parametrize(
    "text",
    [
        KUBELET + "featureGates: {ExecProbeTimeout: true, GitRepoVolumeDriver: false}",
        KUBELET + "featureGates: {GracefulNodeShutdown: false, AllBeta: false}",
        KUBELET + "featureGates: {GracefulNodeShutdown: false, WindowsGracefulNodeShutdown: false,"
        " GracefulNodeShutdownBasedOnPodPriority: false}",
        KUBELET + "memoryThrottlingFactor: 0.8",
        NO_QOS + "memoryThrottlingFactor: 0.9",
        SYSCTLS + "featureGates: {DefaultPodSysctls: true}",
        CLUSTER + "etcd:\n  external:\n    {endpoints: ['https://a:2379'], caFile: /ca,"
        " httpEndpoints: ['http://a:2381']}",
    ],
)
def test_a_good_file_passes_in_1_37(text):
    assert validate(text, "f", Version(1, 37))


def test_default_sysctls_need_their_gate():
    assert "Set featureGates.DefaultPodSysctls to true" in complaint(SYSCTLS, "1.37")


def test_a_named_release_must_read_the_file():
    assert "kubeadm 1.30 does not read v1beta4" in complaint(CLUSTER, "1.30")
    assert "no longer runs" in complaint(CLUSTER + "kubernetesVersion: v1.31.0", "1.33")
    assert "no rules for 1.20" in complaint(KUBELET, "1.20")


@pytest.mark.parametrize(
    "text",
    [
        JOIN + "discovery: {bootstrapToken: {token: hunter2}, tlsBootstrapToken: hunter2}",
        CLUSTER + "imageRepository: me:hunter2@example.com",
        CLUSTER + "etcd: {external: {endpoints: ['http://me:hunter2@a'], caFile: /ca}}",
    ],
)
def test_no_secret_is_quoted(text):
    assert "hunter2" not in complaint(text)


def garbled(value, seeded):
    if seeded.random() < 0.2:
        return seeded.choice([None, [], {}, [None], [{}], "", "{0}", -1, 1e30, True])
    if isinstance(value, dict):
        return {name: garbled(child, seeded) for name, child in value.items()}
    return [garbled(child, seeded) for child in value] if isinstance(value, list) else value


@pytest.mark.parametrize("name", ["cluster", "init", "join", "kubelet"])
def test_no_rule_trips_over_a_value_of_another_type(name):
    table = yamlio.load((Path(__file__).parent / "cases" / f"{name}.yaml").read_text(), name)
    kind, seeded, refused = f"{name.title()}Configuration", random.Random(19), 0
    together = table.pop("together", [{}])
    for _ in range(60):
        fields = {field: seeded.choice(values) for field, values in table.items()}
        fields |= seeded.choice(together)
        fields = {field: garbled(value, seeded) for field, value in fields.items()}
        text = yamlio.dump(fields | {"kind": kind, "apiVersion": API_VERSIONS[kind][-1]})
        try:
            validate(text, "f", Version(1, 34))
        except InputError:
            refused += 1
    assert refused


@pytest.mark.parametrize(
    ("assignments", "said"),
    [
        (["featureGates.NodeLocalCRISocket=true"], "too new for kubeadm 1.31"),
        (["controllerManager.extraArgs.node-cidr-mask-size-ipv4=8"], "networking.podSubnet is"),
        (["kubelet.memorySwap.swapBehavior=UnlimitedSwap"], "kubelet.memorySwap.swapBehavior is"),
        (["kubelet.evictionSoft.memory.available=1Gi"], "no grace period"),
        (
            ["kubelet.imageGCHighThresholdPercent=70", "kubelet.imageGCLowThresholdPercent=75"],
            "must be above",
        ),
    ],
)
def test_a_change_must_keep_the_rules_of_the_clusters_release(stored, assignments, said):
    old = assign(stored, ["networking.podSubnet=10.244.0.0/16"])
    new = assign(old, assignments)
    with pytest.raises(InputError, match=said):
        require_valid(old, new)
    # Once it is stored, it blocks nothing else.
    require_valid(new, overlay(new, to_text(assign(new, ["kubelet.maxPods=9"])), "f"))


def test_a_change_may_rest_on_what_a_nodes_flags_set(stored):
    new = assign(stored, ["kubelet.enforceNodeAllocatable=[pods, kube-reserved]"])
    require_valid(stored, new)
    assert "needs kubeReservedCgroup" in complaint(to_text(new))


def test_a_stored_mistake_may_move_in_its_list_but_not_spread(stored):
    def having(*addresses):
        return replace(stored, kubelet=stored.kubelet | {"clusterDNS": list(addresses)})

    old, new = having("dns"), having("10.96.0.10", "dns")
    assert overlay(old, to_text(new), "f") == new
    with pytest.raises(InputError, match=r"clusterDNS\[1\]"):
        overlay(old, to_text(having("dns", "dns2")), "f")


def test_the_case_of_a_certificate_name_is_no_change(stored):
    old = assign(stored, ["apiServer.certSANs=[api.example.com]"])
    assert not changes(old, assign(old, ["apiServer.certSANs=[API.example.com]"]))
