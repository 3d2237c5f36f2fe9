"""`kubehop config` and the diffs agree on when two settings mean the same."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubehop.config.meaning import differences
from kubehop.config.schema import API_VERSIONS, ListOf, MapOf, Struct, schema
from kubehop.config.settings import assign, changes
from kubehop.config.units import nanoseconds, normal_duration, seconds
from kubehop.diff.compare import compare
from kubehop.diff.merge import apply_edits

KUBELET, PROXY, CLUSTER = "KubeletConfiguration", "KubeProxyConfiguration", "ClusterConfiguration"


def verdicts(kind, old, new):
    """Whether the settings differ, and whether the documents do."""
    head = {"apiVersion": API_VERSIONS[kind][-1], "kind": kind}
    return any(differences(old, new, schema(kind))), bool(compare(head | old, head | new))


def arguments(*values):
    return {"apiServer": {"extraArgs": [{"name": "a", "value": value} for value in values]}}


SAME = [
    (KUBELET, {"kubeReserved": {"memory": "1024Mi"}}, {"kubeReserved": {"memory": "1Gi"}}),
    (KUBELET, {"systemReserved": {"cpu": "0.5"}}, {"systemReserved": {"cpu": "500m"}}),
    (KUBELET, {"maxPods": 110}, {}),
    (KUBELET, {"maxPods": 0}, {"maxPods": 110}),
    (KUBELET, {"containerLogMaxSize": "10240Ki"}, {}),
    (KUBELET, {"syncFrequency": "60s"}, {"syncFrequency": "0"}),
    (KUBELET, {"logging": {"flushFrequency": 5_000_000_000}}, {}),
    (KUBELET, {"enforceNodeAllocatable": ["pods"]}, {}),
    (KUBELET, {"fromTheFuture": {"wait": "0s"}}, {}),
    (PROXY, {"ipvs": {"strictARP": False, "syncPeriod": "0s"}}, {}),
    (CLUSTER, arguments("90s"), arguments("1m30s")),
    (CLUSTER, {"apiServer": {"certSANs": ["a", "b"]}}, {"apiServer": {"certSANs": ["b", "a"]}}),
    (CLUSTER, {"kubernetesVersion": "1.32.3"}, {"kubernetesVersion": "v1.32.3"}),
    (CLUSTER, {"certificateValidityPeriod": "8760h"}, {}),
]
DIFFERENT = [
    (KUBELET, {"kubeReserved": {"memory": "1000Mi"}}, {"kubeReserved": {"memory": "1Gi"}}),
    (KUBELET, {"kubeReserved": {"memory": "0"}}, {}),
    (KUBELET, {"maxPods": 111}, {}),
    (KUBELET, {"oomScoreAdj": 0}, {}),
    (KUBELET, {"failSwapOn": False}, {}),
    (KUBELET, {"featureGates": {"A": False}}, {}),
    (KUBELET, {"evictionHard": {}}, {}),
    (KUBELET, {"fromTheFuture": False}, {}),
    (KUBELET, {"clusterDNS": ["::1", "::2"]}, {"clusterDNS": ["::2", "::1"]}),
    (CLUSTER, arguments(""), {}),
    (CLUSTER, arguments("0"), arguments("0s")),
    (CLUSTER, arguments("1", "2"), arguments("2", "1")),
    (CLUSTER, {"certificateValidityPeriod": "0s"}, {}),
    ("JoinConfiguration", {"controlPlane": {"localAPIEndpoint": {"bindPort": 6443}}}, {}),
]


@pytest.mark.parametrize(("kind", "one", "other"), SAME, ids=str)
def test_another_spelling_is_the_same(kind, one, other):
    assert verdicts(kind, one, other) == verdicts(kind, other, one) == (False, False)


@pytest.mark.parametrize(("kind", "one", "other"), DIFFERENT, ids=str)
def test_another_value_differs(kind, one, other):
    assert verdicts(kind, one, other) == verdicts(kind, other, one) == (True, True)


def test_setting_the_same_value_again_changes_nothing(stored):
    old = assign(stored, ["kubelet.kubeReserved={cpu: 500m, memory: 1Gi}"])
    again = ["kubelet.kubeReserved={cpu: 0.5, memory: 1024Mi}", "kubelet.maxPods=110"]
    assert assign(old, again) == old
    new = assign(old, ["kubelet.kubeReserved={cpu: 0.5, memory: 2Gi}"])
    assert [change.label for change in changes(old, new)] == ["kubelet.kubeReserved.memory"]


SCALAR_VALUES = ("", "0", "0s", "60s", "1m", "1Gi", "1024Mi", 0, 1, False, True)


def values_of(field):
    if isinstance(field, Struct):
        return st.fixed_dictionaries(
            {}, optional={name: values_of(child) for name, child in field.fields.items()}
        )
    if isinstance(field, MapOf):
        return st.dictionaries(st.sampled_from("ab"), values_of(field.value))
    if isinstance(field, ListOf) and field.named:
        named = st.dictionaries(st.sampled_from("ab"), values_of(field.item))
        return named.map(lambda items: [item | {"name": name} for name, item in items.items()])
    if isinstance(field, ListOf):
        return st.lists(values_of(field.item), max_size=2)
    valid = [each for each in (*SCALAR_VALUES, field.default) if field.accepts(each)]
    return st.sampled_from(valid or ["a"])


@pytest.mark.parametrize("kind", [KUBELET, PROXY, CLUSTER])
def test_both_agree_on_every_field(kind):
    head = {"apiVersion": API_VERSIONS[kind][-1], "kind": kind}
    fields = schema(kind, head["apiVersion"].partition("/")[2]).fields
    documents = {name: values_of(Struct({name: field})) for name, field in fields.items()}

    @settings(derandomize=True, deadline=None, max_examples=150, database=None)
    @given(st.sampled_from(list(fields)).flatmap(lambda n: st.tuples(documents[n], documents[n])))
    def check(pair):
        old, new = pair
        by_settings, by_diff = verdicts(kind, old, new)
        assert by_settings == by_diff
        edited = apply_edits(head | old, compare(head | old, head | new))
        assert compare(edited, head | new) == []

    check()


@pytest.mark.parametrize(
    ("text", "length", "spelling"),
    [
        ("90s", 90 * 10**9, "1m30s"),
        ("1.5µs", 1500, "1us500ns"),
        ("-60s", -60 * 10**9, "-1m"),
        ("0", 0, "0"),
        ("5", None, "5"),
        ("1d", None, "1d"),
    ],
)
def test_durations(text, length, spelling):
    assert (nanoseconds(text), normal_duration(text)) == (length, spelling)


def test_a_negative_duration_is_no_time_to_wait():
    assert (seconds("-5s"), seconds("1m")) == (0, 60)
