"""A cluster whose API server has several issuers of tokens."""

from msgspec.structs import replace

from kubehop.model.cluster.snapshot import Rendered
from kubehop.model.layout import APISERVER
from tests.plan.example import NEW, cluster, edited

LINE = "    - --service-account-issuer={}\n"
STOCK = "https://kubernetes.default.svc.cluster.local"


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
