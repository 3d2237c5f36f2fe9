import pytest

from kubehop.errors import InputError
from kubehop.facts.ownership import addons_of
from kubehop.facts.versions import choices_object
from kubehop.model import layout
from kubehop.model.layout import COREDNS, COREFILE, PROXY, PROXY_CONFIG
from kubehop.model.planning.steps import SwitchAddons, Update
from kubehop.model.records import Choices
from tests.plan.example import (
    cluster,
    planned,
    steps,
    with_field,
    with_object,
    with_stored,
    without,
)

ONE = cluster("cp2")
POD = "spec|template|spec"
HELM = with_field(ONE, COREDNS, "metadata|labels", {"app.kubernetes.io/managed-by": "Helm"})
RENAMED = with_object(without(ONE, COREDNS), "deployment/dns", ONE.objects[COREDNS])


def with_server(server):
    text = ONE.data(PROXY_CONFIG)["kubeconfig.conf"].replace("https://10.77.0.1:6443", server)
    return with_field(ONE, PROXY_CONFIG, "data|kubeconfig.conf", text)


def proxy_with(path, value):
    return with_field(ONE, PROXY, path, value)


@pytest.mark.parametrize(
    ("snapshot", "name", "state", "reason"),
    [
        (ONE, "coredns", "managed", "kubeadm's"),
        (without(ONE, COREDNS), "coredns", "absent", "there is no"),
        (without(ONE, COREDNS, COREFILE), "coredns", "absent", "there is no"),
        (HELM, "coredns", "foreign", "Helm"),
        (RENAMED, "coredns", "foreign", "deployment/dns"),
        (
            with_field(ONE, COREDNS, f"{POD}|volumes|0|configMap|name", "ours"),
            *("coredns", "foreign", "does not use the ConfigMap"),
        ),
        (with_stored(ONE, dns={"disabled": True}), "coredns", "foreign", "dns.disabled"),
        (ONE, "kube-proxy", "managed", "kubeadm's"),
        (with_server("https://127.0.0.1:6443"), "kube-proxy", "managed", "kubeadm's"),
        (without(ONE, PROXY), "kube-proxy", "absent", "there is no"),
        (without(ONE, PROXY, PROXY_CONFIG), "kube-proxy", "absent", "there is no"),
        (without(ONE, PROXY_CONFIG), "kube-proxy", "foreign", "is gone"),
        (proxy_with("spec|selector", {"matchLabels": {"a": "b"}}), "kube-proxy", "foreign", "own"),
        (proxy_with(f"{POD}|containers|0|name", "pause"), "kube-proxy", "foreign", "container"),
        (proxy_with(f"{POD}|nodeSelector", {"no": "node"}), "kube-proxy", "foreign", "parked"),
        (proxy_with("status|desiredNumberScheduled", 0), "kube-proxy", "foreign", "parked"),
        (with_server("https://parked.invalid"), "kube-proxy", "foreign", "none of this cluster's"),
        (with_server("[broken"), "kube-proxy", "foreign", "broken"),
    ],
)
def test_the_owner_is_found_by_looking(snapshot, name, state, reason):
    addon = addons_of(snapshot)[name]
    assert addon.state == state
    assert reason in addon.reason


def test_a_flag_outranks_a_stored_overrule_which_outranks_looking():
    stored = with_object(HELM, layout.CHOICES, choices_object(Choices((), {"coredns": "managed"})))
    assert addons_of(stored)["coredns"].state == "managed"
    assert addons_of(stored, {"coredns": "auto"})["coredns"].state == "foreign"
    assert addons_of(ONE, {"coredns": "foreign"})["coredns"].state == "foreign"


def test_no_overrule_installs_an_absent_addon():
    assert addons_of(without(ONE, PROXY), {"kube-proxy": "managed"})["kube-proxy"].state == "absent"


def test_an_unknown_addon_is_an_error():
    with pytest.raises(InputError, match="'cilium'"):
        addons_of(ONE, {"cilium": "foreign"})


def test_of_addons_that_are_not_kubeadms_only_the_choice_is_written():
    plan = planned(without(ONE, PROXY), addons={"coredns": "foreign"})
    [update] = steps(plan, Update)
    assert update.key == layout.CHOICES
    assert addons_of(with_object(ONE, update.key, update.after))["coredns"].state == "foreign"
    assert steps(plan, SwitchAddons) == [SwitchAddons({"dns": True, "proxy": True})]
