"""`status --all-contexts` on kubeconfigs that are not as they should be."""

import json
from pathlib import Path

import pytest

from tests.kube.scripted_api import status
from tests.loopback import http_server


@pytest.fixture
def all_contexts(kubehop):
    def run(names, user=None):
        both = {"cluster": "only", "user": "only"}
        config = {
            "current-context": "first",
            "contexts": [{"name": name, "context": both} for name in names],
            "clusters": [{"name": "only", "cluster": {"server": f"http://127.0.0.1:{port}"}}],
            "users": [{"name": "only", "user": user or {}}],
        }
        Path("config").write_text(json.dumps(config))
        return kubehop("status --all-contexts --kubeconfig config -o json")

    with http_server(lambda _: status(403, "not for you")) as port:
        yield run


def test_a_kubeconfig_with_no_context_is_no_success(all_contexts):
    ran = all_contexts([])
    assert ran.code == 2
    assert "config has no context" in ran.err


def test_no_row_stands_for_another_context(all_contexts):
    ran = all_contexts(["first", "", "first", "second"])
    assert ran.code == 3
    assert [row["context"] for row in ran.json["contexts"]] == ["first", "second"]


def test_credential_plugins_take_turns(all_contexts):
    alone = """echo in >>log; sleep 0.1; echo out >>log; echo '{"status": {"token": "t"}}'"""
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh"}
    all_contexts(["first", "second"], {"exec": plugin | {"args": ["-c", alone]}})
    assert Path("log").read_text().split() == ["in", "out"] * 2
