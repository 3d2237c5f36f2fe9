"""Two issuers, of which kubeadm writes the user's first one first only from 1.35.1."""

import pytest
from msgspec.structs import replace

from kubehop.model.cluster.snapshot import Rendered
from kubehop.model.layout import APISERVER
from tests.plan.example import NEW, cluster, edited, planned

LINE = "    - --service-account-issuer={}\n"
STOCK, OUTSIDE = "https://kubernetes.default.svc.cluster.local", "https://oidc.example.org"


def lines(*issuers):
    return "".join(map(LINE.format, issuers))


def with_issuers(before, after):
    """The node and the running release's kubeadm have `before`. The next kubeadm has `after`."""
    snapshot = edited(cluster("cp1"), "cp1", APISERVER, lines(STOCK), lines(*before))
    renders = {}
    for version, render in snapshot.renders.items():
        text = render.files["cp1"][APISERVER].plain
        text = text.replace(lines(STOCK), lines(*(after if version == NEW else before)))
        files = render.files["cp1"] | {APISERVER: Rendered(text, text)}
        renders[version] = replace(render, files={"cp1": files})
    return replace(snapshot, renders=renders)


def findings(snapshot):
    return [each for each in planned(snapshot).findings if each.check == "TokenIssuer"]


def test_another_first_issuer_blocks():
    [found] = findings(with_issuers([STOCK, OUTSIDE], [OUTSIDE, STOCK]))
    assert (found.severity, found.hop) == ("blocker", NEW)
    assert f"would name {OUTSIDE}" in found.message
    assert f"list {STOCK} first" in found.fix


@pytest.mark.parametrize("after", [[STOCK, OUTSIDE, "c"], [STOCK, "c", OUTSIDE]])
def test_the_order_of_the_others_does_not_matter(after):
    assert findings(with_issuers([STOCK, OUTSIDE, "c"], after)) == []
