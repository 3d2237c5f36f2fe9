from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kubehop.errors import InputError
from kubehop.host.inventory.reader import read_inventory

INI = """\
; The control plane
[kube_control_plane]
cp1 ansible_host=192.0.2.1 ip=10.0.0.1 ansible_user="own"  # the first
[kube_node]
w[08:10]:2222
[k8s_cluster:children]
kube_control_plane
kube_node
[kube_node:vars]
ansible_user = child
[k8s_cluster:vars]
ansible_user=parent
ansible_ssh_common_args='-o ProxyJump=me@gate'
[all:vars]
ansible_user=all
ansible_ssh_private_key_file=/keys/{{ inventory_hostname }}
"""
YAML = """\
all:
  vars:
    ansible_user: all
    ansible_ssh_private_key_file: /keys/{{ inventory_hostname }}
    ansible_become_password: !vault |
      $ANSIBLE_VAULT;1.1;AES256
  hosts:
    cp1: {ansible_host: 192.0.2.1, ip: 10.0.0.1, ansible_user: own}
  children:
    k8s_cluster:
      vars: {ansible_user: parent, ansible_ssh_common_args: -J me@gate}
      children:
        kube_control_plane:
          hosts:
            cp1:
        kube_node:
          vars: {ansible_user: child, ansible_port: 2222}
          hosts:
            w[08:10]:
"""
KUBEONE = """\
apiVersion: kubeone.k8c.io/v1beta2
kind: KubeOneCluster
controlPlane:
  hosts:
  - {publicAddress: 192.0.2.1, privateAddress: 10.0.0.1, sshPort: 23, sshPrivateKeyFile: /key}
staticWorkers:
  hosts:
  - {privateAddress: 10.0.0.2, hostname: w1, sshUsername: ops, bastion: gate, bastionPort: 24}
"""


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "hosts").write_bytes(text.encode(encoding))
        return read_inventory(tmp_path / "hosts")

    return read


def login(host):
    return host.address, {key: value for key, (value,) in host.options.items()}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text", [INI, YAML, INI.replace("\n", "\r\n")], ids=["ini", "yaml", "crlf"]
)
def test_ansible(read, text, encoding):
    inventory = read(text, encoding)
    assert [host.name for host in inventory.hosts] == ["cp1", "w08", "w09", "w10"]
    assert login(inventory.hosts[0]) == (
        "192.0.2.1",
        {"user": "own", "identityfile": "/keys/cp1", "proxyjump": "me@gate"},
    )
    assert login(inventory.hosts[2]) == (
        None,
        {"user": "child", "port": "2222", "identityfile": "/keys/w09", "proxyjump": "me@gate"},
    )


def test_variables_beside_the_inventory(read, tmp_path):
    (tmp_path / "group_vars/all").mkdir(parents=True)
    (tmp_path / "group_vars/all/ssh.yml").write_text("ansible_user: group\nansible_port: 1")
    (tmp_path / "host_vars").mkdir()
    (tmp_path / "host_vars/a.yaml").write_text("ansible_port: 2")
    (host,) = read("a ansible_port=3\n[all:vars]\nansible_user=inline").hosts
    assert login(host) == (None, {"user": "group", "port": "2"})


def test_kubesprays_bastion_is_the_way_in_and_no_node(read):
    (host,) = read("a\n[bastion]\nbastion ansible_host=192.0.2.9 ansible_user=me").hosts
    assert login(host) == (None, {"proxyjump": "me@192.0.2.9"})


def test_variables_in_another_letter_case(read):
    (host,) = read("a ANSIBLE_HOST=192.0.2.1 ansible_user=ops Ansible_User=other\n").hosts
    assert (host.address, host.options) == ("192.0.2.1", {"user": ["ops"]})


def test_kubeone(read):
    assert [login(host) for host in read(KUBEONE).hosts] == [
        ("192.0.2.1", {"user": "root", "port": "23", "identityfile": "/key"}),
        ("10.0.0.2", {"user": "ops", "proxyjump": "ops@gate:24"}),
    ]


def test_nodes_match_by_name_then_by_address(read):
    inventory = read(INI)
    assert inventory.find("w08", "10.0.0.1").name == "w08"
    nodes = {"renamed": "10.0.0.1", "w08": None, "w09.example": None, "new": "10.0.0.7"}
    assert inventory.unmatched(nodes) == (["new"], ["w10"])


def test_the_largest_cluster_matches_the_largest_inventory(read):
    nodes = {f"w{n}.example": None for n in range(5000)}
    unlisted, strangers = read("w[1:20000]").unmatched(nodes)
    assert (unlisted, len(strangers)) == (["w0.example"], 15_001)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "lists no hosts"),
        ("a\nb user", "line 2: expected NAME=VALUE"),
        ("a x='", "line 1: a quote"),
        ("a ansible_port=ssh", "not a port"),
        ("a ansible_host='{{ lookup(1) }}'", "ansible_host is a template"),
        ("a[0:999][0:999]", "1 to 20,000 hosts"),
        ("[a:children]\nb\n[b:children]\na", "contains itself"),
        ("".join(f"[g{n}:children]\ng{n + 1}\n" for n in range(101)), "nested over 100"),
        ("[a:var]", "unknown section"),
        ("all:\n  hosts: [a]", "must be a mapping"),
        ("kind: KubeOneCluster\ncontrolPlane: {hosts: [{}]}", "no address"),
    ],
)
def test_a_broken_inventory(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.sampled_from([INI, YAML, KUBEONE]), st.integers(0, 500), st.text("[]:='#{}\n -a1\0"))
def test_a_damaged_inventory_is_read_or_refused(read, text, at, damage):
    with suppress(InputError):
        assert read(text[:at] + damage + text[at + 1 :]).hosts
