import contextlib
import copy

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kubehop.config.changes.effects import effects
from kubehop.config.files import with_mounts
from kubehop.config.settings import (
    assign,
    changes,
    ignored_kinds,
    lookup,
    overlay,
    to_text,
    unset,
)
from kubehop.errors import InputError

V3 = "apiVersion: kubeadm.k8s.io/v1beta3\nkind: ClusterConfiguration\n"
V4 = V3.replace("v1beta3", "v1beta4")
EXAMPLES = [
    ("apiServer.extraArgs.v", "1.30", "1.30"),
    ("apiServer.extraArgs.feature-gates", "A=true,B=false", "A=true,B=false"),
    ("apiServer.extraArgs.empty", "", ""),
    ("apiServer.certSANs", "[*.a.io, '::1',no]", ["*.a.io", "::1", "no"]),
    ("apiServer.extraEnvs.GOGC", "50", "50"),
    (
        "scheduler.extraVolumes.a",
        "{hostPath: /h, mountPath: /m, readOnly: true}",
        {"hostPath": "/h", "mountPath": "/m", "readOnly": True},
    ),
    ("etcd.local.extraArgs.log-level", "[warn]", "[warn]"),
    ("kubelet.maxPods", "200", 200),
    ("kubelet.featureGates.A", "false", False),
    ("kubelet.evictionHard.memory.available", "200Mi", "200Mi"),
    ("kubelet.kubeReserved", "{cpu: 0.50}", {"cpu": "0.50"}),
    ("kubeProxy.ipvs.strictARP", "true", True),
]


def labels(old, new):
    return [change.label for change in changes(old, new)]


@pytest.mark.parametrize(("key", "text", "value"), EXAMPLES)
def test_set_get_edit_and_unset(stored, key, text, value):
    before = copy.deepcopy(stored)
    new = assign(stored, [f"{key}={text}"])
    assert lookup(new, key) == value
    assert overlay(stored, to_text(new), "") == new != stored
    assert labels(stored, unset(new, [key])) == []
    assert stored == before


def test_arguments_take_the_stored_form(stored, stored_v1beta3):
    twice = ["scheduler.extraArgs.v=2", "scheduler.extraArgs.v=1"]
    assert assign(stored_v1beta3, twice[:1]).cluster["scheduler"] == {"extraArgs": {"v": "2"}}
    repeated = assign(stored, twice)
    assert lookup(repeated, "scheduler.extraArgs.v") == ["2", "1"]
    replaced = assign(repeated, ["scheduler.extraArgs.v=3"])
    assert replaced.cluster["scheduler"] == {"extraArgs": [{"name": "v", "value": "3"}]}
    with pytest.raises(InputError, match="given twice"):
        assign(stored_v1beta3, twice)


def test_all_mistakes_come_at_once(stored_v1beta3):
    mistakes = {
        "maxPods=200": "Did you mean kubelet.maxPods?",
        "kubelet.maxPod=200": "Did you mean maxPods?",
        "kubelet.maxPods=many": "kubelet.maxPods must be a whole number",
        "etcd.extraArgs.a=b": "Did you mean local.extraArgs?",
        "apiServer.certSANs=a,b": "a list such as [a, b]",
        "etcd.local.peerCertSANs=[A_b]": "DNS name",
        "apiServer.extraArgs.--v=2": "without its leading dashes",
        "apiServer.extraEnvs.A=b": "only in v1beta4",
        "apiServer.extraVolumes.a={hostPath: /a}": "apiServer.extraVolumes.a has no mountPath",
        "kubeProxy.mode=ipvs": "has no kube-proxy",
        "kubelet.port.a=1": "as a whole",
        "clusterName": "KEY=VALUE",
    }
    with pytest.raises(InputError) as error:
        assign(stored_v1beta3, list(mistakes))
    for said, line in zip(mistakes.values(), str(error.value).splitlines()[1:], strict=True):
        assert said in line


def test_unset_may_be_repeated_but_not_mistyped(stored):
    key = "apiServer.extraArgs.audit-log-path"
    assert unset(stored, [key]) == stored
    with pytest.raises(InputError, match="Did you mean audit-log-path"):
        unset(assign(stored, [f"{key}=/a"]), [key.replace("path", "pth")])


def test_unset_goes_back_to_kubeadms_default(stored):
    assert unset(assign(stored, ["clusterName=ours"]), ["clusterName"]) == stored


def test_a_short_file_changes_only_what_it_says(stored):
    text = V3 + "apiServer: {extraArgs: {v: '2'}}\n---\n" + V3.replace("Cluster", "Init")
    new = overlay(stored, text, "")
    assert new == assign(stored, ["apiServer.extraArgs.v=2"])
    assert ignored_kinds(stored, text, "") == ("InitConfiguration",)


def test_a_document_replaces_the_stored_one(stored):
    text = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
    text += "evictionHard: {imagefs.available: 0%, nodefs.available: 0%, nodefs.inodesFree: 0%}"
    assert labels(stored, overlay(stored, text, "")) == [
        "kubelet.failSwapOn",
        "kubelet.imageGCHighThresholdPercent",
        "kubelet.oomScoreAdj",
    ]


def test_another_spelling_is_no_change(stored):
    text = V4 + "kubernetesVersion: 1.31.4\ncertificateValidityPeriod: 8760h"
    assert overlay(stored, text, "") == stored


def test_an_older_file_keeps_what_it_cannot_say(stored):
    old = assign(stored, ["apiServer.extraEnvs.A=b", "encryptionAlgorithm=RSA-4096"])
    assert overlay(old, V3, "") == old


def test_a_newer_file_loses_nothing_silently(stored_v1beta3):
    assert overlay(stored_v1beta3, V4 + "encryptionAlgorithm: RSA-2048", "") == stored_v1beta3
    with pytest.raises(InputError, match=r"scheduler\.extraEnvs\.A needs v1beta4"):
        overlay(stored_v1beta3, V4 + "scheduler: {extraEnvs: [{name: A, value: b}]}", "")


def test_a_bare_corefile(stored):
    text = "# ours\n" + stored.corefile.replace("cache 30", "cache 60")
    new = overlay(stored, text, "")
    assert (new.corefile, labels(stored, new)) == (text, ["corefile"])


def test_a_stored_field_that_kubehop_does_not_know_survives_an_edit(stored):
    stored.kubelet["fromTheFuture"] = 1
    new = overlay(stored, to_text(stored).replace("10248", "10249"), "")
    assert labels(stored, new) == ["kubelet.healthzPort"]


KEYS = [key for key, _, _ in EXAMPLES]
KEYS += ["apiServer", "etcd", "etcd.local", "corefile", "apiServer.extraArgs", "kubelet.logging"]
VALUES = [text for _, text, _ in EXAMPLES] + ["{}", "[]", "[~]", "{local: ~}", "{extraArgs: [{}]}"]


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(st.sampled_from(KEYS), st.sampled_from(VALUES) | st.text()), max_size=4))
def test_whatever_can_be_set_can_be_read_back(stored, pairs):
    new = stored
    for key, value in pairs:
        with contextlib.suppress(InputError):
            new = assign(new, [f"{key}={value}"])
    assert overlay(new, to_text(new), "") == new
    assert bool(changes(stored, new)) == (new != stored)
    effects(stored, new)  # It must not raise.
    assert with_mounts(new.cluster) == new.cluster
