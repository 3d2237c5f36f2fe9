"""What the programs of a plan would be started with."""

from msgspec.structs import replace

from kubehop import yamlio
from kubehop.checks.hosts.modules import new_modules
from kubehop.model import layout
from kubehop.model.layout import APISERVER, ETCD
from kubehop.model.planning.plan import Hop
from kubehop.model.planning.steps import Send, Swap, Update, Write
from kubehop.plan.dry_starts.containers import addon_starts, static_pod_starts
from kubehop.plan.dry_starts.kubelets import kubelet_starts
from kubehop.plan.nodes.kubelet_unit import kubelet_command
from tests.plan.example import NEW, OLD, cluster, edited, node_of, with_field, with_flags

SMALL = cluster("cp1", "w1")


def start_of(snapshot, part, **fields):
    swap = Swap("cp1", OLD, (), restart=(part,), **fields)
    [start] = static_pod_starts(snapshot, [Hop(OLD, (swap,), ())])
    return start


def with_proxy(snapshot, **config):
    return with_field(snapshot, layout.PROXY_CONFIG, "data|config.conf", yamlio.dump(config))


def changing(before, after, key):
    return [Hop(OLD, (Update(key, before.objects[key], after.objects[key]),), ())]


def test_variables_are_expanded_as_the_kubelet_does():
    variables = [
        {"name": "IP", "valueFrom": {"fieldRef": {"fieldPath": "status.hostIP"}}},
        {"name": "URL", "value": "https://$(IP):1"},
        {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.uid"}}},
        {"name": "LD_PRELOAD", "value": "/a.so"},
    ]
    snapshot = edited(SMALL, "cp1", ETCD, "    image:", f"    env: {variables}\n    image:")
    start = start_of(with_flags(snapshot, "cp1", ETCD, "--a=$(URL)$$(IP)$(POD)"), ETCD)
    assert "--a=https://10.77.0.11:1$(IP)$(POD)" in start.command
    assert start.environment == {"IP": "10.77.0.11", "URL": "https://10.77.0.11:1"}
    assert start.lacking == ("POD",)


def test_etcd_gets_other_folders_than_its_own():
    start = start_of(with_flags(SMALL, "cp1", ETCD, "--wal-dir=/var/lib/etcd/wal"), ETCD)
    assert start.command[-2:] == ("--data-dir=/tmp/data-dir", "--wal-dir=/tmp/wal-dir")


def test_a_sent_file_appears_only_where_a_volume_shows_it():
    sends = (
        Send("/etc/kubernetes/pki/new.yaml", "1", "new"),
        Send("/etc/kubernetes/pki/kept.yaml", "2", None),
        Send("/srv/unmounted.yaml", "3", "unseen"),
    )
    start = start_of(SMALL, APISERVER, sends=sends)
    assert {path for path, text in start.files.items() if text} == {"/etc/kubernetes/pki/new.yaml"}
    assert start.mounts["/etc/kubernetes/pki/kept.yaml"] == f"{layout.KEPT}/2"


def test_no_path_leads_out_of_the_sandbox():
    snapshot = edited(
        SMALL, "cp1", APISERVER, "path=/var/log/kubernetes/audit.log", "path=/../../etc/passwd"
    )
    assert list(start_of(snapshot, APISERVER).files) == ["/etc/passwd"]


def test_an_addon_has_its_new_config_map_and_nothing_of_the_node():
    changed = with_proxy(SMALL, mode="nftables")
    [start] = addon_starts(SMALL, changing(SMALL, changed, layout.PROXY_CONFIG))
    assert start.files["/var/lib/kube-proxy/config.conf"] == "mode: nftables\n"
    assert "--hostname-override=cp1" in start.command
    assert start.lacking == ("/run/xtables.lock", "/lib/modules")


def test_a_kubelet_behind_a_wrapper_loses_the_flags_that_leave_its_file():
    node, flag = node_of(SMALL, "w1"), "--pod-infra-container-image"
    text = node.text(layout.KUBELET_FLAGS).replace(flag, "--v")
    swap = Swap("w1", NEW, (Write(layout.KUBELET_FLAGS, text, "", None),), kubelet=NEW)
    later = replace(swap, writes=())
    starts = list(kubelet_starts(SMALL, [Hop(NEW, (swap,), ()), Hop(NEW, (later,), ())]))
    assert len(starts) == 2
    for start in starts:
        arguments = " ".join(kubelet_command(node, start.files).arguments)
        assert flag not in arguments
        assert "--container-runtime-endpoint" in arguments


def test_only_modules_that_are_not_in_use_yet_are_asked_for():
    def asked(before, after):
        return new_modules(before, changing(before, after, layout.PROXY_CONFIG))

    ipvs = with_proxy(SMALL, mode="ipvs")
    assert asked(SMALL, ipvs) == ["ip_vs", "ip_vs_rr"]
    assert asked(ipvs, with_proxy(SMALL, mode="ipvs", ipvs={"scheduler": "sh"})) == ["ip_vs_sh"]
    assert asked(ipvs, with_proxy(SMALL, mode="iptables")) == []
