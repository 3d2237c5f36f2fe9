"""A cheap sign, from the API alone, that a plan may no longer hold."""

from kubehop.model import layout
from kubehop.model.version import Version
from kubehop.observe.access import Access
from kubehop.observe.cluster import read_api
from kubehop.operator.spec import Spec
from kubehop.plan.state import digest

_STORED = (
    *(layout.KUBEADM_CONFIG, layout.SHARED_KUBELET_CONFIG, layout.PROXY_CONFIG),
    *(layout.COREFILE, layout.CHOICES, layout.HISTORY),
)


async def read_fingerprint(access: Access, spec: Spec) -> tuple[str, str | None]:
    """Return the fingerprint, and the version in kubeadm-config.

    It changes with the stored settings, with the versions that kubelets run, and with the patch
    release that the spec's minor stands for.
    """
    snapshot = await read_api(access.api)
    target = Version.parse(spec.version) if spec.version else None
    if target and target.patch is None:
        target = await access.mirror.newest(target)
    revisions = [
        snapshot.objects[key]["metadata"]["resourceVersion"]
        for key in _STORED
        if key in snapshot.objects
    ]
    kubelets = sorted({f"{node.control_plane}:{node.kubelet}" for node in snapshot.nodes})
    stored = snapshot.stored_version
    fingerprint = digest(" ".join([str(target), *revisions, *kubelets]))[:16]
    return fingerprint, str(stored) if stored else None
