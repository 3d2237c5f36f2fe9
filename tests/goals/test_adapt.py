"""What changes in a file that `nodes join` copies, and what must not."""

import pytest

from kubehop.goals.join.adapt import Adapter
from kubehop.model.planning.restore import SavedFile

ADAPTER = Adapter({"master": "new", "10.0.0.1": "10.0.0.9", "fd00::1": "fd00::9"}, "10.0.0.1:6443")


def file(text):
    return SavedFile(0o600, text.encode())


@pytest.mark.parametrize(
    ("line", "adapted"),
    [
        ("- --name=master", "- --name=new"),
        ("user: system:node:master@kubernetes", "user: system:node:new@kubernetes"),
        ("https://master:2379,https://10.0.0.1/x", "https://new:2379,https://10.0.0.9/x"),
        ("--node-ip=10.0.0.1,fd00::1", "--node-ip=10.0.0.9,fd00::9"),
        (f"--gates={'A' * 40}=true --name=master", f"--gates={'A' * 40}=true --name=new"),
        ("https://[fd00::1]:2380", "https://[fd00::9]:2380"),
    ],
)
def test_the_models_name_and_addresses_change(line, adapted):
    assert ADAPTER.text(line) == adapted


@pytest.mark.parametrize(
    "line",
    [
        "node-role.kubernetes.io/master: ''",
        "system:masters master-2 master.example.com /srv/master/x",
        "10.0.0.11 110.0.0.1 10.0.0.1.5 fd00::11",
        f"secret: {'A' * 40}//master=",
    ],
)
def test_what_only_looks_like_them_stays(line):
    assert ADAPTER.text(line) == line


def test_a_line_that_another_node_has_too_is_shared():
    text = "source {}\npeer 10.0.0.1\npeer 10.0.0.2\n"
    copy = ADAPTER.file(file(text.format("10.0.0.1")), file(text.format("10.0.0.2")), is_own=False)
    assert copy == file(text.format("10.0.0.9"))


def test_with_no_other_node_to_ask_only_the_nodes_own_files_change():
    backends = file("server a 10.0.0.1:6443\n")
    assert ADAPTER.file(backends, None, is_own=False) == backends
    assert ADAPTER.names_the_model(backends)
    assert ADAPTER.file(backends, None, is_own=True) != backends


def test_the_clusters_endpoint_stays_though_it_is_the_models_address():
    config = file("    server: https://10.0.0.1:6443\n")
    assert ADAPTER.file(config, None, is_own=True) == config


def test_a_file_that_is_no_text_is_copied_as_it_is():
    binary = SavedFile(0o755, b"\xff master")
    assert ADAPTER.file(binary, None, is_own=True) == binary
