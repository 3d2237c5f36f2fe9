"""Clusters in a line, for the skew tests."""

from msgspec.structs import replace

from kubehop.model.planning.route import NodeVersions, Versions
from kubehop.model.version import Version

v = Version.parse


def cluster(control_plane, *workers, proxy=None):
    """Control-plane nodes cp1 and cp2 wholly on one version, and workers w1, w2 and so on."""
    version = v(control_plane)
    nodes = [NodeVersions(name, True, *[version] * 4) for name in ("cp1", "cp2")]
    nodes += [NodeVersions(f"w{n}", False, v(kubelet)) for n, kubelet in enumerate(workers, 1)]
    return Versions(tuple(nodes), v(proxy) if proxy else version, version)


def with_node(versions, name, **components):
    changes = {key: text and v(text) for key, text in components.items()}
    nodes = (replace(node, **changes) if node.name == name else node for node in versions.nodes)
    return replace(versions, nodes=tuple(nodes))


def with_static_pods(versions, name, version):
    return with_node(
        versions, name, apiserver=version, controller_manager=version, scheduler=version
    )
