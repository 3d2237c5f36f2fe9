import re
import subprocess
from pathlib import Path

import pytest

from kubehop import yamlio
from kubehop.config.documents.validate import read_config
from kubehop.config.schema import ListOf, MapOf, Struct, schema, since
from kubehop.config.settings import lookup
from kubehop.errors import InputError

RENDERS = Path(__file__).parents[1] / "recorded" / "renders"
V3 = "apiVersion: kubeadm.k8s.io/v1beta3\nkind: ClusterConfiguration\n"
V4 = V3.replace("v1beta3", "v1beta4")
KUBELET = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
UPGRADE = V4.replace("Cluster", "Upgrade")


def complaint(text):
    with pytest.raises(InputError) as error:
        read_config(text, "f.yaml")
    return str(error.value)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (V4 + "apiserver: {}", "line 3: apiserver is not a known field. Did you mean apiServer?"),
        (V4 + "podSubnet: 10.0.0.0/8", "Did you mean networking.podSubnet?"),
        (V4 + "kubernetesVersion: 1.30", "Put it in quotes: unquoted, 1.30 is the number 1.3"),
        (V4 + "scheduler:\n  extraArgs: {v: '2'}", "line 4: scheduler.extraArgs is a map"),
        (V3 + "scheduler:\n  extraArgs: [{name: v}]", "is a list, as in v1beta4"),
        (
            V4 + "scheduler:\n  extraArgs:\n  - name: v\n    value: 2",
            "line 6: scheduler.extraArgs[0].value must be text",
        ),
        (V3 + "scheduler:\n  extraArgs: {--v: '2'}", "without its leading dashes"),
        (V3 + "proxy: {}", "only in v1beta4"),
        (V4 + "apiServer: {timeoutForControlPlane: 4m}", "only in v1beta3"),
        (V4 + "scheduler: {extraVolumes: [{name: a, hostPath: /a}]}", "has no mountPath"),
        (V4 + "etcd: {local: {}, external: {}}", "both local and external"),
        (V4 + "networking: {podSubnet: 10.0.0.0}", "must be subnets"),
        (V4 + "---\n" + V3, "line 4: a second ClusterConfiguration"),
        (V4.replace("v1beta4", "v1"), "line 1: apiVersion must be kubeadm.k8s.io/v1beta4"),
        (V4.replace("Cluster", "Clustr"), "Did you mean ClusterConfiguration?"),
        (KUBELET + "maxPods: '200'", "Remove the quotes"),
        (KUBELET + "syncFrequency: 30", "a duration such as 30s"),
        (KUBELET + "cpuManagerPolicy: Static", "Did you mean static?"),
        (KUBELET + '"\\e[2J": 1', '"\\u001b[2J" is not a known field'),
        ("kind: ConfigMap\ndata: {a: b}", "has none of"),
        ("- a", "expected a document with apiVersion and kind"),
        ("# nothing\n---\n", "holds no configuration"),
        (".:53 {\n  errors\n", "opens 1 braces and closes 0"),
    ],
)
def test_a_mistake_is_explained(text, said):
    assert said in complaint(text)


def test_all_mistakes_come_at_once_with_their_lines():
    lines = complaint(f"---\n---\n{V4}dnss: {{}}\n---\n{KUBELET}maxPods: many\n").splitlines()
    assert [line.split(":")[0].strip() for line in lines] == [
        "2 mistakes",
        "f.yaml, line 5",
        "f.yaml, line 9",
    ]


def test_a_line_inside_a_config_map_is_the_files_line(config_maps):
    text = config_maps[1].replace("healthzPort", "healthPort")
    line = text[: text.index("healthPort")].count("\n") + 1
    assert f"line {line}: healthPort" in complaint(text)


def test_a_list_of_config_maps_reads_like_the_config_maps(config_maps):
    listed = yamlio.dump({"kind": "List", "items": [yamlio.load(t, "") for t in config_maps]})
    assert read_config(listed, "") == read_config("---\n".join(config_maps), "")


def test_a_file_from_windows_reads_like_a_clean_one():
    saved = f"\ufeff# ours\n---\n{V4}---\n".replace("\n", "\r\n")
    assert read_config(saved, "") == read_config(V4, "") == [yamlio.load(V4, "")]


@pytest.mark.parametrize("path", sorted(RENDERS.glob("*/config.yaml")), ids=lambda p: p.parent.name)
def test_what_each_kubeadm_writes_is_valid(path):
    assert read_config(path.read_text(), "") == [yamlio.load(path.read_text(), "")]


def test_every_dated_setting_is_in_the_schema(stored):
    for key in since():
        lookup(stored, key)
    with pytest.raises(InputError):
        lookup(stored, "kubelet.tracin")


def example(shape):
    """A value with every field of the shape filled in."""
    match shape:
        case Struct(fields):
            return {name: example(field) for name, field in fields.items()}
        case ListOf(item):
            return [example(item)]
        case MapOf(value):
            return {"key": example(value)}
    candidates = (
        *shape.choices,
        "abcdef.0123456789abcdef",
        "1",
        1,
        True,
        "1s",
        "/a",
        "::1",
        "::/0",
    )
    return next(value for value in candidates if shape.accepts(value))


@pytest.mark.real
@pytest.mark.parametrize(
    ("header", "unknown"),
    [
        (V3, set()),
        (V4, {"httpEndpoints", "fileKeyRef"}),
        (V4.replace("Cluster", "Join"), set()),
        (V3.replace("Cluster", "Join"), set()),
    ],
)
def test_kubeadm_knows_the_fields_of_the_schema(binaries, tmp_path, header, unknown):
    document = yamlio.load(header, "")
    document |= example(schema(document["kind"], document["apiVersion"].split("/")[1]))
    text = yamlio.dump(document | {"canary": 1}).replace(
        "timeAdded: abcdef.0123456789abcdef", "timeAdded: null"
    )
    (tmp_path / "f").write_text(text)
    command = [binaries("1.32.3") / "kubeadm", "config", "validate", "--config", tmp_path / "f"]
    said = subprocess.run(command, capture_output=True, text=True).stderr
    named = re.findall(r'unknown field \\?"(?:[^"]*\.)?(\w+)', said)
    assert set(named) == unknown | {"canary"}, said
