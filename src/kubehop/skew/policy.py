"""The Kubernetes version skew policy: https://kubernetes.io/releases/version-skew-policy/"""

from collections.abc import Iterator
from typing import NamedTuple

from kubehop.model.planning.route import NodeVersions, Versions
from kubehop.model.value import Value
from kubehop.model.version import Version
from kubehop.releases.catalog import release

_FIRST_TO_LAG_BY_THREE = Version(1, 25)


class Headroom(Value, frozen=True):
    furthest: Version | None
    """The last minor that the control plane may reach with no worker touched. None: no workers."""
    limited_by: tuple[str, ...]


class Breach(NamedTuple):
    component: str
    """The one that is out of step, such as `The kubelet on w1`."""
    sentence: str


def reach(version: Version) -> Version:
    """Return the newest minor that a kubelet or kube-proxy of this version may work with."""
    lag = 3 if version.series >= _FIRST_TO_LAG_BY_THREE else 2
    return Version(version.major, version.minor + lag)


def violations(versions: Versions) -> list[str]:
    """Return one sentence for each breach of the policy."""
    return [breach.sentence for breach in breaches(versions)]


def breaches(versions: Versions) -> list[Breach]:
    """List the breaches of the policy.

    A controller-manager or scheduler is held against the API server of its own node, the only one
    that kubeadm points it at. Kubelets and kube-proxy may reach any.
    """
    servers = sorted((node.apiserver, node.name) for node in versions.nodes if node.apiserver)
    if not servers:
        return [Breach("", "No API server's version is known, so skew cannot be judged.")]
    oldest, newest = servers[0], servers[-1]

    def against_servers(subject: str, version: Version) -> Iterator[Breach]:
        yield from _too_new(subject, version, *oldest)
        yield from _too_old(subject, version, reach(version), *newest)

    result: list[Breach] = []
    for version, name in servers:
        result += _too_old(f"The API server on {name}", version, _following(version), *newest)
    for node in versions.nodes:
        for subject, version in _controllers(node):
            own = (node.apiserver, node.name) if node.apiserver else None
            result += _too_new(subject, version, *(own or oldest))
            result += _too_old(subject, version, _following(version), *(own or newest))
        result += against_servers(f"The kubelet on {node.name}", node.kubelet)
    if proxy := versions.kube_proxy:
        result += against_servers("kube-proxy", proxy)
        allowed = reach(proxy).minor - proxy.minor
        result += [
            Breach(
                "kube-proxy",
                f"kube-proxy ({proxy}) is over {allowed} minors from the kubelet on {node.name} "
                f"({node.kubelet}).",
            )
            for node in versions.nodes
            if abs(node.kubelet.minor - proxy.minor) > allowed
        ]
    return result


def headroom(versions: Versions) -> Headroom:
    limits = {node.name: reach(node.kubelet) for node in versions.workers}
    furthest = min(limits.values(), default=None)
    return Headroom(furthest, tuple(name for name, limit in limits.items() if limit == furthest))


def too_old_for_kubeadm(versions: Versions, hop: Version) -> tuple[str, ...]:
    """List the nodes whose kubelet Kubernetes allows at `hop`, but kubeadm only with `--force`."""
    allowed = release(hop).kubeadm_kubelet_skew
    return tuple(
        node.name
        for node in versions.nodes
        if node.kubelet.minor + allowed < hop.minor <= reach(node.kubelet).minor
    )


def _following(version: Version) -> Version:
    return Version(version.major, version.minor + 1)


def _controllers(node: NodeVersions) -> Iterator[tuple[str, Version]]:
    if node.controller_manager:
        yield f"The controller-manager on {node.name}", node.controller_manager
    if node.scheduler:
        yield f"The scheduler on {node.name}", node.scheduler


def _too_new(subject: str, version: Version, server: Version, host: str) -> Iterator[Breach]:
    if version.series > server.series:
        yield Breach(
            subject, f"{subject} ({version}) is newer than the API server on {host} ({server})."
        )


def _too_old(
    subject: str, version: Version, limit: Version, server: Version, host: str
) -> Iterator[Breach]:
    if server.series > limit:
        yield Breach(
            subject,
            f"{subject} ({version}) works with API servers up to {limit}, "
            f"but the one on {host} runs {server}.",
        )
