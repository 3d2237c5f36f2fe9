import msgspec
import pytest

from kubehop import yamlio
from kubehop.errors import InputError
from kubehop.lab.addresses import Addresses
from kubehop.lab.bootstrap import kubeadm_config, unready
from kubehop.lab.spec import Spec


def documents(spec):
    return {item["kind"]: item for item in yamlio.load_all(kubeadm_config(spec), "config")}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"version": "1.32"}, "needs a patch release"),
        ({"version": "latest"}, "not a Kubernetes version"),
        ({"upgrade_to": ["1.33"]}, "needs a patch release"),
        ({"control_planes": 0}, "Ask for 1 to 9"),
        ({"workers": 10}, "Ask for 0 to 9"),
        ({"spare": ["cp3"]}, "'cp3' cannot be a spare"),
        ({"spare": ["../w3"]}, "cannot be a spare"),
        ({"etcd_tag": "3.5.21-0", "external_etcd": True}, "no image tag"),
        ({"etcd_tag": "a b"}, "not an image tag"),
        ({"emulated": True, "ipv6": True}, "one IPv4 address"),
        ({"dnf": True}, "Set `packaged` too"),
        ({"kubespray": True, "packaged": True}, "no packages and no virtual IP"),
        ({"kubespray": True, "virtual_ip": True}, "no packages and no virtual IP"),
    ],
)
def test_an_impossible_spec_is_refused(fields, message):
    with pytest.raises(InputError, match=message):
        Spec(**{"version": "1.31.4", **fields})


def test_a_spec_can_be_handed_to_another_process():
    spec = Spec("v1.31.4", upgrade_to=["v1.32.3", "1.31.4"], spare=["w3"], kubelet_config={"a": 1})
    copy = msgspec.json.decode(msgspec.json.encode(spec), type=Spec)
    assert copy == spec
    assert copy.versions == ("1.31.4", "1.32.3")


@pytest.mark.parametrize("ipv6", [False, True])
def test_no_two_machines_of_the_largest_lab_share_an_address(ipv6):
    spec = Spec("1.31.4", 9, 9, external_etcd=True, virtual_ip=True, ipv6=ipv6)
    addresses = Addresses(spec)
    assert len({addresses.hub, addresses.api, *map(addresses.of, spec.machines)}) == 21
    assert len(set(map(addresses.pod_subnet, spec.machines))) == 19


def test_an_ipv6_cluster_has_no_ipv4_address():
    config = documents(Spec("1.31.4", external_etcd=True, ipv6=True))
    assert config["InitConfiguration"]["localAPIEndpoint"] == {"advertiseAddress": "fd77::b"}
    cluster = config["ClusterConfiguration"]
    assert cluster["controlPlaneEndpoint"] == "[fd77::1]:6443"
    assert cluster["etcd"]["external"]["endpoints"] == ["https://[fd77::5]:2379"]
    assert cluster["networking"] == {"podSubnet": "fd44::/56", "serviceSubnet": "fd96::/112"}


def test_settings_are_merged_into_the_labs_own():
    config = documents(
        Spec(
            "1.31.4",
            etcd_tag="3.5.21-0",
            cluster_config={
                "apiVersion": "kubeadm.k8s.io/v1beta4",
                "etcd": {"local": {"dataDir": "/var/etcd"}},
            },
            kubelet_config={"maxPods": 50},
        )
    )
    etcd = config["ClusterConfiguration"]["etcd"]
    assert etcd == {"local": {"imageTag": "3.5.21-0", "dataDir": "/var/etcd"}}
    assert config["InitConfiguration"]["apiVersion"] == "kubeadm.k8s.io/v1beta4"
    assert config["KubeletConfiguration"].items() >= {"maxPods": 50, "failSwapOn": False}.items()


def test_a_second_address_is_the_advertised_one():
    spec = Spec("1.31.4", second_address=True)
    init = documents(spec)["InitConfiguration"]
    assert init["localAPIEndpoint"]["advertiseAddress"] == "10.78.0.11" != Addresses(spec).of("cp1")


def test_pods_that_do_not_exist_yet_are_awaited():
    assert unready(Spec("1.31.4"), ["w1"], []) == ["kube-dns", "w1", "kube-proxy on w1"]


def test_what_the_cluster_will_never_run_is_not_awaited():
    spec = Spec("1.31.4", external_etcd=True, skip_init_phases=["addon/kube-proxy"])
    assert unready(spec, ["cp1"], []) == [
        "kube-dns",
        "cp1",
        "kube-apiserver on cp1",
        "kube-controller-manager on cp1",
        "kube-scheduler on cp1",
    ]
