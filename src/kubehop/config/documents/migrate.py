"""A whole config file, brought to kubeadm's newest API version."""

from collections.abc import Sequence

from kubehop.config.convert import APIS, GROUP, convert
from kubehop.config.schema import field_at
from kubehop.config.units import nanoseconds
from kubehop.model.value import Document


def migrate(documents: Sequence[Document]) -> list[Document]:
    """Convert the documents from `read_config` to v1beta4, and keep their order.

    Unlike `kubeadm config migrate`, this keeps the other kinds and adds no defaults.
    """
    migrated = [convert(document, APIS[-1]) for document in documents]
    if timeout := _control_plane_timeout(documents):
        if not any(document["kind"] == "InitConfiguration" for document in migrated):
            migrated.insert(0, {"apiVersion": f"{GROUP}/{APIS[-1]}", "kind": "InitConfiguration"})
        for document in migrated:
            if document["kind"] in ("InitConfiguration", "JoinConfiguration"):
                own = document.get("timeouts") or {}
                document["timeouts"] = {"controlPlaneComponentHealthCheck": timeout} | own
    return migrated


def _control_plane_timeout(documents: Sequence[Document]) -> str | None:
    """Return the timeout that v1beta4 moved to the node's documents, unless it is the default."""
    default = field_at("ClusterConfiguration", "apiServer.timeoutForControlPlane").default
    for document in documents:
        match document:
            case {"apiServer": {"timeoutForControlPlane": str(timeout)}}:
                return None if nanoseconds(timeout) == nanoseconds(default) else timeout
    return None
