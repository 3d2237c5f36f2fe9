"""A control-plane node's admin.conf, for an operator whose own kubeconfig has expired."""

from collections.abc import Iterable

import msgspec

from kubehop import yamlio
from kubehop.errors import InputError, RefusedError
from kubehop.host.collect import config_files
from kubehop.kube.connection.kubeconfig import User
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node
from kubehop.model.value import Document
from kubehop.observe.access import Access
from kubehop.observe.cluster import no_workers, observe

HEADING = "# Written by kubehop. It holds the key of a cluster administrator.\n"


async def borrow_login(
    access: Access, nodes: Iterable[Node], why: str = "the API rejects your kubeconfig"
) -> bool:
    """Go on as the administrator of a node whose API server is ready. It stays in memory."""
    if not (node := _ready_one(nodes)):
        return False
    config = await _admin_conf(access, node)
    user = msgspec.convert(_embedded_user(config, node), User)
    access.warn("", f"{why}, so kubehop uses admin.conf of {node.name}")
    await access.api.session.log_in_as(user, f"{node.name}:{layout.ADMIN_CONF}")
    return True


async def admin_kubeconfig(access: Access) -> str:
    """Return a node's admin.conf, with the way to the API that the operator's kubeconfig has."""
    if not (node := _ready_one((await observe(access, no_workers)).control_planes)):
        raise RefusedError("No API server is ready, so no kubeconfig is written.")
    config, own = await _admin_conf(access, node), access.api.session.cluster
    way = {"server": own.server, "tls-server-name": own.tls_server_name, "proxy-url": own.proxy_url}
    for entry in config["clusters"]:
        entry["cluster"] |= {key: value for key, value in way.items() if value}
    _embedded_user(config, node)
    return HEADING + yamlio.dump(config)


def _ready_one(nodes: Iterable[Node]) -> Node | None:
    """The probe has used admin.conf, so this also shows that the file is valid."""
    return next((node for node in nodes if node.apiserver and not node.apiserver.problem), None)


async def _admin_conf(access: Access, node: Node) -> Document:
    file = (await config_files(access.host(node), [layout.ADMIN_CONF])).get(layout.ADMIN_CONF)
    text = file.data.decode(errors="replace") if file else ""
    return yamlio.load(text, f"{node.name}:{layout.ADMIN_CONF}")


def _embedded_user(config: Document, node: Node) -> dict[str, str]:
    """Keep only an embedded certificate and key. A node must not name a program to run here."""
    try:
        [entry] = config["users"]
        keys = ("client-certificate-data", "client-key-data")
        user = entry["user"] = {key: str(entry["user"][key]) for key in keys}
    except (LookupError, TypeError, ValueError):
        raise InputError(
            f"{node.name}:{layout.ADMIN_CONF} must have one user, with an embedded certificate "
            "and key. Make it anew with `kubeadm init phase kubeconfig admin`."
        ) from None
    return user
