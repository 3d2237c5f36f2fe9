"""What a twin takes from a cluster, and what it must not."""

import pytest
from msgspec.structs import replace

from kubehop import yamlio
from kubehop.errors import RefusedError
from kubehop.lab.bootstrap import kubeadm_config
from kubehop.lab.site import Site
from kubehop.lab.twin.blueprint import blueprint
from kubehop.model import layout
from kubehop.model.cluster.machine import ApiServer
from kubehop.model.layout import APISERVER
from kubehop.model.version import Version
from tests.plan import example

ENCRYPTION = "/etc/kubernetes/pki/encryption.yaml"
# The recorded cluster sets its networks by hand, and has the cgroupfs driver.
ITS_OWN = {f"{layout.KUBELET} cgroupDriver"} | {
    f"{layout.CONTROLLER_MANAGER} --{name}"
    for name in ("allocate-node-cidrs", "cluster-cidr", "service-cluster-ip-range")
}


def design(seen, **asked):
    return blueprint(seen, example.planned(seen, **asked), Site.TWIN)


def gaps(seen):
    return {gap.what for gap in design(seen).gaps} - ITS_OWN


@pytest.fixture
def small():
    return example.cluster("cp2", "w2")


def test_of_ordinary_hand_edits_only_addresses_are_left_out():
    made = design(example.cluster())
    assert {name: node.name for name, node in made.models.items()} == {
        name: name for name in ("cp1", "cp2", "cp3", "w1", "w2")
    }
    assert made.spec.versions == ("1.31.4", "1.32.3")
    assert {gap.what for gap in made.gaps} == ITS_OWN


def test_a_big_fleet_gives_one_worker_of_each_kind():
    seen = example.cluster("cp2", "w1", "w2")
    plain, edited = (example.node_of(seen, name) for name in ("w2", "w1"))
    crowd = [replace(plain, name=f"n{number}") for number in range(20)]
    render = {
        version: replace(r, files=r.files | {node.name: r.files["w2"] for node in crowd})
        for version, r in seen.renders.items()
    }
    seen = replace(seen, nodes=(*seen.control_planes, *crowd, edited), renders=render)
    assert [node.name for node in design(seen).models.values()] == ["cp2", "n0", "w1"]
    assert len(design(seen, selector="no-such-label").models) == 3


def test_an_absent_addon_is_never_installed(small):
    spec = design(example.without(small, layout.PROXY)).spec
    assert spec.skip_init_phases == ("addon/kube-proxy",)


def test_a_named_file_gets_a_stand_in_with_a_fresh_key(small):
    seen = example.with_flags(small, "cp2", APISERVER, f"--encryption-provider-config={ENCRYPTION}")
    one, other = (design(seen).spec.files[ENCRYPTION] for _ in range(2))
    assert yamlio.load(one, "")["kind"] == "EncryptionConfiguration"
    assert one != other
    assert gaps(seen) == {f"{APISERVER} --encryption-provider-config"}


@pytest.mark.parametrize(
    "flag",
    [
        "--bind-address=192.0.2.7",
        "--cloud-provider=external",
        "--anonymous-auth=False",
        "--etcd-prefix=ours",
        "--egress-selector-config-file=/etc/kubernetes/pki/egress.yaml",
        "--audit-log-path=/proc/sys/kernel/hostname",
        "--audit-policy-file=/etc/kubernetes/pki/../manifests/x.yaml",
    ],
)
def test_a_flag_that_cannot_work_there_is_listed(small, flag):
    seen = example.with_flags(small, "cp2", APISERVER, flag)
    assert gaps(seen) == {f"{APISERVER} {flag.partition('=')[0]}"}
    assert design(seen).spec.files == {}


@pytest.mark.parametrize(
    ("old", "new", "gap"),
    [
        ("  hostNetwork:", "  - {name: x, image: busybox}\n  hostNetwork:", "container x"),
        (f"    - {APISERVER}\n", "    - /bin/sh\n", "command"),
        ("  hostNetwork: true\n", "  hostNetwork: true\n  hostPID: true\n", "hostPID"),
        ("  volumes:\n", "  volumes:\n  - {name: x, hostPath: {path: /}}\n", "volume x"),
        ("  volumes:\n", "  volumes:\n  - {name: x, hostPath: {path: //proc}}\n", "volume x"),
        ("    image:", "    env: [{name: https_proxy, value: x}]\n    image:", "env https_proxy"),
        ("  path: /etc/kubernetes/pki", "  path: /srv/ssl", "volume k8s-certs hostPath.path"),
        ("        cpu: 250m\n", "        cpu: 8\n", "resources.requests.cpu"),
    ],
)
def test_nothing_that_runs_code_or_reaches_the_machine_is_carried(small, old, new, gap):
    assert gaps(example.edited(small, "cp2", APISERVER, old, new)) == {f"{APISERVER} {gap}"}


def test_stored_settings_are_carried_without_the_clusters_addresses(small):
    arguments = {"event-ttl": "2h", "advertise-address": "192.0.2.7"}
    listed = [{"name": name, "value": value} for name, value in arguments.items()]
    seen = example.with_stored(
        small,
        apiServer={"extraArgs": listed},
        controlPlaneEndpoint="api.example.invalid:443",
        networking={"dnsDomain": "corp.local", "podSubnet": "192.168.0.0/16"},
    )
    text = kubeadm_config(design(seen).spec)
    assert all(word in text for word in ("event-ttl", "corp.local"))
    assert not any(word in text for word in ("192.", "example.invalid"))
    assert gaps(seen) == {f"{APISERVER} --advertise-address"}


def test_staging_alone_can_be_rehearsed(small):
    assert design(small, only=("stage",)).spec.versions == ("1.31.4", "1.32.3")


def test_a_half_upgraded_control_plane_is_refused():
    seen = example.cluster("cp1", "cp2")
    plan = example.planned(seen)
    seen = example.with_node(seen, "cp1", apiserver=ApiServer(Version(1, 32, 3)))
    with pytest.raises(RefusedError, match="between two versions"):
        blueprint(seen, plan, Site.TWIN)
