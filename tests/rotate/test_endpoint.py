"""Reading an endpoint, and moving a kubeconfig."""

import pytest

from kubehop.errors import InputError
from kubehop.facts.kubeconfigs import servers_in
from kubehop.goals.rotate.endpoint.addresses import moved, read_endpoint

KUBECONFIG = """\
clusters:
- cluster: {server: "https://OLD.example.com:6443/"}  # The balancer.
- cluster: {server: "https://old.example.com:8443"}
"""


@pytest.mark.parametrize(
    ("text", "endpoint"),
    [
        ("API.example.com:443", "api.example.com:443"),
        ("fd00::1", "[fd00::1]:6443"),
        ("api", "api:6443"),
        ("https://10.0.0.1:6443/", "10.0.0.1:6443"),
        ("[fd00::1]:6443", "[fd00::1]:6443"),
    ],
)
def test_an_endpoint_has_one_spelling(text, endpoint):
    assert read_endpoint(text) == endpoint


@pytest.mark.parametrize(
    "text", ["", "a b:1", "a:0", "a:65536", "10.0.0.256:1", "-a:1", "a..b", "$(id):1", "[x]:1"]
)
def test_anything_else_is_refused(text):
    with pytest.raises(InputError, match="HOST:PORT"):
        read_endpoint(text)


def test_only_the_old_endpoint_moves():
    text = moved(KUBECONFIG, "old.example.com:6443", "new:6443")
    assert servers_in(text) == ["https://new:6443", "https://old.example.com:8443"]


@pytest.mark.parametrize("text", [KUBECONFIG, "not: [yaml", "clusters: 3", "KEY=value"])
def test_a_file_that_does_not_name_it_keeps_its_bytes(text):
    assert moved(text, "other:6443", "new:6443") == text
