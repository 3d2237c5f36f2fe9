"""The changes that would break a running cluster, each with its reason."""

from collections.abc import Iterator
from typing import NamedTuple

from kubehop.config.schema import since
from kubehop.config.settings import Settings, lookup
from kubehop.model.difference import Difference
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Check, Finding
from kubehop.model.version import Version


class _Rule(NamedTuple):
    keys: tuple[str, ...]
    reason: str
    fix: str = "Leave it as it is."
    check: Check = checks.UNSAFE_SETTING


def _flags(section: str, names: str) -> tuple[str, ...]:
    return tuple(f"{section}.extraArgs.{name}" for name in names.split())


_RULES = (
    _Rule(
        ("kubernetesVersion",),
        "`kubehop config` does not change versions",
        "Use `kubehop upgrade`, which keeps version skew legal.",
        check=checks.VERSION_CHANGE,
    ),
    _Rule(
        ("etcd.local.imageTag",),
        "nothing checks that etcd can move to that version, and later upgrades would keep the tag",
        "Use `kubehop upgrade`, or check etcd's upgrade guide and waive this.",
        check=checks.ETCD_IMAGE_TAG,
    ),
    _Rule(
        (
            "networking.serviceSubnet",
            *_flags("apiServer", "service-cluster-ip-range"),
            *_flags("controllerManager", "service-cluster-ip-range"),
        ),
        "every Service's address, the DNS address and the API server's certificate depend on it",
    ),
    _Rule(
        ("networking.podSubnet", *_flags("controllerManager", "cluster-cidr")),
        "each Node's podCIDR, the network plugin and kube-proxy would keep the old range",
    ),
    _Rule(
        ("networking.dnsDomain", "kubelet.clusterDomain"),
        "token issuers, certificates, CoreDNS and running pods would disagree about the domain",
    ),
    _Rule(
        ("controlPlaneEndpoint",),
        "every kubeconfig and cluster-info would keep the old address",
        "Move it by itself, with `kubehop config set controlPlaneEndpoint=HOST:PORT`.",
    ),
    _Rule(
        ("etcd.local.dataDir", *_flags("etcd.local", "data-dir wal-dir")),
        "no data is moved, so etcd would start on other data or on none",
    ),
    _Rule(("certificatesDir",), "no certificate is moved, so no component would find its own"),
    _Rule(("kubelet.staticPodPath",), "the kubelet would stop the control plane's pods"),
    _Rule(
        (
            *_flags("apiServer", "advertise-address"),
            *_flags("etcd.local", "name advertise-client-urls initial-advertise-peer-urls"),
        ),
        "each control-plane node needs its own value, and all of them would get this one",
        "Set it on each node with a patch. With one control-plane node, waive this.",
        check=checks.NODE_SPECIFIC_SETTING,
    ),
    _Rule(
        ("kubelet.cgroupDriver",),
        "pods fail unless the container runtime uses the same driver",
        "Change the runtime's driver too, then waive this.",
        check=checks.CGROUP_DRIVER,
    ),
)
_ENCRYPTION = "apiServer.extraArgs.encryption-provider-config"


def refusals(old: Settings, new: Settings, changes: tuple[Difference, ...]) -> Iterator[Finding]:
    """Yield a blocker for each change that would break the cluster."""
    if _etcd_places(old) != _etcd_places(new):
        message = "etcd cannot move between local and external: no data is moved."
        yield checks.UNSAFE_SETTING.blocker("etcd", message, "Leave it as it is.")
        changes = tuple(change for change in changes if change.path[0] != "etcd")
    for change in changes:
        for rule in _RULES:
            if change.label in rule.keys:
                message = f"{change.label} cannot change here: {rule.reason}."
                yield rule.check.blocker(change.label, message, rule.fix)
        if change.label == _ENCRYPTION and not change.new:
            yield checks.ENCRYPTION_REMOVED.blocker(
                change.label,
                "Without its encryption config the API server cannot read what it has encrypted.",
                "Put the identity provider first and rewrite those objects, then waive this.",
            )
    yield from _too_new(old, changes)


def within(change: Difference, *keys: str) -> bool:
    """Whether the change is to one of the keys or to something under it."""
    return any(f"{change.label}.".startswith(f"{key}.") for key in keys)


def _etcd_places(settings: Settings) -> set[str]:
    places = {place for place in ("local", "external") if lookup(settings, f"etcd.{place}")}
    return places or {"local"}


def _too_new(old: Settings, changes: tuple[Difference, ...]) -> Iterator[Finding]:
    running = Version.reported(str(old.cluster.get("kubernetesVersion")))
    for key, first in since().items():
        wanted = any(within(change, key) and change.new is not None for change in changes)
        if wanted and running and running.series < first:
            message = f"Kubernetes {running.series} does not know {key}, and would ignore it."
            yield checks.SETTING_TOO_NEW.blocker(
                key, message, f"It needs {first} or later: upgrade first."
            )
