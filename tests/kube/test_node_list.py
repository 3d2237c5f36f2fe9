import json
from pathlib import Path

import pytest
import yaml

from kubehop import yamlio
from kubehop.errors import InputError
from kubehop.kube.node_list import read_nodes
from kubehop.model.version import Version

RECORDED = Path(__file__).parents[1] / "recorded/cluster-1.31.4/api/nodes.json"
ROLE = "node-role.kubernetes.io/control-plane"
FORMATS = {
    "json": json.dumps,
    "kubectl yaml": lambda listed: yaml.safe_dump(listed, width=80),
    "block text": yamlio.dump,
    "other indent": lambda listed: yaml.safe_dump(listed, indent=4),
}


@pytest.fixture
def listed():
    return json.loads(RECORDED.read_text())


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "nodes").write_bytes(text.encode(encoding))
        return read_nodes(tmp_path / "nodes").versions

    return read


def test_api_servers_are_taken_to_match_their_kubelets():
    version = Version(1, 31, 4)
    assert [(n.name, n.kubelet, n.apiserver) for n in read_nodes(RECORDED).versions.nodes] == [
        *((name, version, version) for name in ("cp1", "cp2", "cp3")),
        *((name, version, None) for name in ("w1", "w2")),
    ]


@pytest.mark.parametrize("write", FORMATS.values(), ids=FORMATS)
def test_only_labels_give_a_role_and_only_node_info_a_version(listed, read, write):
    old_master, worker = listed["items"][0]["metadata"], listed["items"][-1]["metadata"]
    old_master["labels"]["node-role.kubernetes.io/master"] = old_master["labels"].pop(ROLE)
    worker["annotations"] |= {ROLE: "", "note": f"labels:\n  {ROLE}: ''\nname: other\n" * 9}
    worker["labels"]["kubeletVersion"] = "v1.20.0"
    assert read(write(listed)) == read_nodes(RECORDED).versions


@pytest.mark.parametrize("write", FORMATS.values(), ids=FORMATS)
def test_a_file_saved_by_powershell(listed, read, write):
    assert read(write(listed).replace("\n", "\r\n"), "utf-16") == read_nodes(RECORDED).versions


@pytest.mark.parametrize("write", FORMATS.values(), ids=FORMATS)
def test_a_file_cut_short_is_not_a_smaller_cluster(listed, read, write):
    text = write(listed)
    with pytest.raises(InputError, match="not a whole list of nodes"):
        read(text[: text.rindex("osImage")].rpartition("\n")[0] or text[:-99])


def test_a_yaml_error_has_its_true_line(listed, read):
    lines = yamlio.dump(listed).splitlines()
    at = lines.index("    name: w2")
    lines[at] = "    name: w2: w3"
    with pytest.raises(InputError, match=f"line {at + 1}:"):
        read("\n".join(lines))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda items: items[0].pop("status"), "node cp1 gives '' as its kubelet's version"),
        (lambda items: items[0].update(kind="Pod"), "'Pod' named 'cp1' is not a node"),
        (lambda items: items[0]["metadata"].update(name="a\x1b[2J"), r"'a\\x1b\[2J' is not"),
        (lambda items: items.append(items[-1]), "node w2 2 times"),
        (lambda items: items.clear(), "no node with the label"),
    ],
)
def test_bad_lists(listed, read, spoil, message):
    spoil(listed["items"])
    with pytest.raises(InputError, match=message):
        read(json.dumps(listed))


@pytest.mark.parametrize("text", ["", "NAME  STATUS\ncp1  Ready\n", "{", '{"a":' * 99_999], ids=len)
def test_other_files(read, text):
    with pytest.raises(InputError, match="nodes"):
        read(text)
