"""Whatever a parser of ours is given, it answers with a value or a KubehopError."""

import random
from contextlib import suppress
from pathlib import Path

import pytest

from kubehop import yamlio
from kubehop.cli.options.file import read_options
from kubehop.config.documents.corefile import corefile_problem, is_corefile
from kubehop.config.settings import assign, lookup, unset
from kubehop.diff.shapes.flags import parse_flags, read_flags_file, without_flags
from kubehop.errors import InputError, KubehopError
from kubehop.host.inventory.reader import read_inventory
from kubehop.kube.connection.kubeconfig import read_kubeconfig
from kubehop.kube.node_list import read_nodes
from kubehop.model import selector
from kubehop.model.version import Version
from kubehop.plan.settings.history import settings_of
from tests.plan.example import cluster

ROUNDS = 400
SLOW_ROUNDS = 100
ODDITIES = [
    *"\0\t\n\r \"'\\#;:=,.-*&!%~/@?|[]{}()<>\x85\xa0\ufeff\u2028²٣é",
    *("", "9" * 5000, "a" * 300, "[1:3]", "{{ x }}", "\n---\n", "\n- ", "&a ", "*a", "<<: "),
    *("!!int ", "!!float ", "!!bool ", "!!set ", "!!binary ", "null", "1.30", "0x_", "~x", "**"),
]
NODE = """- apiVersion: v1
  kind: Node
  metadata:
    labels: {node-role.kubernetes.io/control-plane: ""}
    name: cp1
  status:
    nodeInfo:
      kubeletVersion: v1.31.4
"""


def flags(file):
    text = yamlio.read_text(file)
    return parse_flags(read_flags_file(text, "")["args"]), without_flags(text, ["--node-ip"])


def config_key(file):
    text, stored = yamlio.read_text(file), settings_of(cluster())
    key = text.partition("=")[0]
    changed = assign(stored, [text])
    return lookup(changed, key), unset(changed, [key])


def of_text(*parsers):
    return lambda file: [parse(yamlio.read_text(file)) for parse in parsers]


SAMPLES = {
    "Ansible INI": (
        read_inventory,
        "[cp]\ncp[01:03]:22 ansible_host=10.0.0.1 ansible_private_key_file=~/key\nbastion\n"
        "[k8s:children]\ncp\n[k8s:vars]\nansible_ssh_common_args='-o Port=2 -J gate'\n",
    ),
    "Ansible YAML": (
        read_inventory,
        "all:\n  vars: {ansible_port: 22}\n  children:\n    cp:\n"
        "      hosts:\n        cp1: {ip: a}\n",
    ),
    "KubeOne": (
        read_inventory,
        "kind: KubeOneCluster\ncontrolPlane:\n  hosts:\n  - {publicAddress: a, bastion: b}\n",
    ),
    "selector": (of_text(selector.parse), "pool=gpu,zone in (a, b),!spot,a!=b"),
    "kubeadm-flags.env": (flags, 'KUBELET_KUBEADM_ARGS="--node-ip 10.0.0.1 --a=\\"b c\\" -v=2"\n'),
    "node list as YAML": (read_nodes, f"apiVersion: v1\nitems:\n{NODE}kind: List\n"),
    "node list as JSON": (
        read_nodes,
        '{"kind": "List", "items": [{"status": {"nodeInfo": {"kubeletVersion": "v1.31.4"}}, '
        '"metadata": {"name": "a", "labels": {"node-role.kubernetes.io/master": ""}}}]}',
    ),
    "version": (of_text(Version.reported, Version.parse), "v1.32.3"),
    "config key": (config_key, "kubelet.maxPods=200"),
    "config key with a map": (config_key, "scheduler.extraVolumes.a={hostPath: /h, mountPath: /m}"),
    "Corefile": (of_text(is_corefile, corefile_problem), '.:53 {\n  log "{a}" # b\n}\n'),
    "kubehop.yaml": (read_options, "ssh-config: ~/a\nvia: ['1.30']\nyes: true\nformat: 1\n"),
    "kubeconfig": (
        lambda file: read_kubeconfig(file, None),
        "current-context: a\ncontexts: [{name: a, context: {cluster: a}}]\n"
        "clusters: [{name: a, cluster: {server: 'https://[::1]:6443'}}]\n",
    ),
}
every_parser = pytest.mark.parametrize(("parse", "sample"), SAMPLES.values(), ids=list(SAMPLES))


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path / "input"


def damaged(text, chance):
    for _ in range(chance.randint(1, 3)):
        at, other = (chance.randrange(len(text) + 1) for _ in range(2))
        put = chance.choice([*ODDITIES, *[text[other : other + 20]] * 8])
        text = text[:at] + put + text[at + chance.choice([0, 0, 1, 3, 12]) :]
    return text


@every_parser
def test_damaged_input_never_crashes(file, parse, sample):
    chance = random.Random(0)
    for _ in range(SLOW_ROUNDS if parse is config_key else ROUNDS):
        file.write_text(text := damaged(sample, chance))
        try:
            with suppress(KubehopError):
                parse(file)
        except Exception as error:
            pytest.fail(f"{error!r:.200} from {text!r:.400}")


@every_parser
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_means_the_same(file, parse, sample, encoding):
    file.write_text(sample)
    plain = parse(file)
    file.write_text(sample, encoding, newline="\r\n")
    assert parse(file) == plain


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("a: " + "[" * 101 + "]" * 101, "nested over 100 levels"),
        (
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)),
            "aliases expand to over 100,000",
        ),
        ("a[1:20000]\nb[1:20000]\n", "line 2: there are over 20,000 hosts"),
        ("a: b\n".encode("utf-16-le").decode(), "line 1: .*Save it as UTF-8"),
    ],
    ids=["nesting", "aliases", "hosts", "UTF-16 with no mark"],
)
def test_past_a_limit(file, text, said):
    file.write_text(text)
    with pytest.raises(InputError, match=said):
        read_inventory(file)


@pytest.mark.parametrize(
    "text",
    [f"[{'g' * 300}]\ncp1", f"cp1 ansible_private_key_file={'k' * 300}"],
    ids=["group", "key"],
)
def test_a_name_that_no_file_can_have(file, text):
    (file.parent / "group_vars").mkdir()
    file.write_text(text)
    assert [host.name for host in read_inventory(file).hosts] == ["cp1"]


def test_ssh_arguments_pasted_with_no_break_spaces(file):
    file.write_text("cp1 ansible_ssh_common_args='-p\xa02\xa0-J\xa0gate'")
    assert read_inventory(file).hosts[0].options == {"port": ["2"], "proxyjump": ["gate"]}


def test_a_context_named_by_an_unquoted_version(file):
    file.write_text("contexts: [{name: 1.30, context: {cluster: a}}]")
    with pytest.raises(InputError, match=r"the number 1\.3\. Put it in quotes"):
        read_kubeconfig(file, "1.30")


def test_an_endless_file():
    with pytest.raises(InputError, match="over 16 MiB"):
        yamlio.read_text(Path("/dev/zero"))
