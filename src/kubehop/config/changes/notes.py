"""What a user should hear about a change that is allowed."""

from collections.abc import Iterator

from kubehop.config.changes.refusals import within
from kubehop.config.convert import extra_args
from kubehop.config.files import needed_paths
from kubehop.config.settings import Settings, lookup
from kubehop.model.difference import Difference
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Check, Finding

_LATER_CERTIFICATES = (
    checks.LATER_CERTIFICATES,
    "affects only certificates that are issued from now on",
    "`kubehop certs status` shows the present ones.",
)
_ADDON_SWITCH = (
    checks.RELATED_SETTING,
    "only tells kubeadm whether to manage the addon; nothing is installed or removed now",
    "Install or remove the addon yourself.",
)
_LOST_BY_JOIN = (
    checks.RELATED_SETTING,
    "is empty, and `kubeadm join` leaves an empty value out of a new node's config",
    "Run `kubehop config apply` after a node has joined.",
)
# For each key: the check, the fact to tell, and what to do about it.
_ON_CHANGE = {
    "caCertificateValidityPeriod": _LATER_CERTIFICATES,
    "certificateValidityPeriod": _LATER_CERTIFICATES,
    "encryptionAlgorithm": _LATER_CERTIFICATES,
    "dns.disabled": _ADDON_SWITCH,
    "proxy.disabled": _ADDON_SWITCH,
    "clusterName": (
        checks.RELATED_SETTING,
        "does not change the kubeconfig files that exist",
        "Rename the cluster in them if that matters to you.",
    ),
    "dns.imageTag": (
        checks.PINNED_IMAGE,
        "keeps CoreDNS at that tag in every upgrade",
        "Unset it when kubeadm should choose again.",
    ),
    "imageRepository": (
        checks.RELATED_SETTING,
        "does not change the runtime's pause image, and in a registry of your own kubeadm looks "
        "for `coredns` rather than `coredns/coredns`",
        "Set the runtime's sandbox image on each node, and dns.imageRepository if needed.",
    ),
    "apiServer.extraArgs.secure-port": (
        checks.RELATED_SETTING,
        "does not change the probes, the kubeconfig files or the load balancer",
        "Change those with it.",
    ),
    "etcd.local.extraArgs.advertise-client-urls": (
        checks.RELATED_SETTING,
        "also becomes the API server's --etcd-servers",
        "Check that the API server can reach it.",
    ),
    "kubelet.clusterDNS": (
        checks.RELATED_SETTING,
        "applies only to new pods, and does not move the kube-dns Service",
        "Check that DNS answers there, then restart the workloads.",
    ),
    "kubelet.registerWithTaints": (
        checks.RELATED_SETTING,
        "applies only to nodes that join from now on",
        "Use `kubectl taint` on the present ones.",
    ),
    "kubeProxy.mode": (
        checks.RELATED_SETTING,
        "may leave the old mode's rules behind on every node",
        "A reboot clears them.",
    ),
}
_ON_VALUE = {
    ("apiServer.extraArgs.anonymous-auth", "false"): (
        checks.RELATED_SETTING,
        "also rejects the kubelet's probes of the API server, and `kubeadm join` with a token",
        "Use --authentication-config to allow anonymous requests to the health endpoints alone.",
    ),
    ("kubelet.enforceNodeAllocatable", "[]"): _LOST_BY_JOIN,
    ("kubelet.evictionHard", "{}"): _LOST_BY_JOIN,
    ("kubelet.serverTLSBootstrap", "True"): (
        checks.RELATED_SETTING,
        "stops `kubectl logs` and `exec` on a node until its certificate request is approved",
        "Approve each with `kubectl certificate approve`, or run an approver.",
    ),
}
_DEFAULT_LISTS = {
    "apiServer.extraArgs.authorization-mode": ("Node", "RBAC"),
    "apiServer.extraArgs.enable-admission-plugins": ("NodeRestriction",),
    "controllerManager.extraArgs.controllers": ("*", "bootstrapsigner", "tokencleaner"),
}
_ALIASES = {
    "bootstrap-signer-controller": "bootstrapsigner",
    "token-cleaner-controller": "tokencleaner",
}
_EVICTION_SIGNALS = (
    "imagefs.available",
    "memory.available",
    "nodefs.available",
    "nodefs.inodesFree",
)


def notes(old: Settings, new: Settings, changes: tuple[Difference, ...]) -> Iterator[Finding]:
    """Yield a warning for each change that may not do what the user expects."""
    for change in changes:
        key = change.label
        if note := _ON_CHANGE.get(key) or _ON_VALUE.get((key, str(change.new))):
            yield _warning(key, *note)
        if lost := _lost_entries(change, new):
            fact = f"replaces kubeadm's own value, and so loses {', '.join(lost)}"
            yield _warning(
                key,
                checks.DEFAULT_REPLACED,
                fact,
                "Add those entries to your value, unless you want to remove them.",
            )
    yield from _lost_eviction_signals(old, new)
    yield from _unmounted_etcd_files(new, changes)
    if any(change.label.startswith("apiServer.extraArgs.audit-") for change in changes):
        yield from _silent_audit(new)


def _warning(key: str, check: Check, fact: str, fix: str) -> Finding:
    return check.warning(key, f"{key} {fact}.", fix)


def _lost_entries(change: Difference, new: Settings) -> list[str]:
    domain = lookup(new, "networking.dnsDomain") or "cluster.local"
    issuer = f"https://kubernetes.default.svc.{domain}"
    defaults = _DEFAULT_LISTS | {"apiServer.extraArgs.service-account-issuer": (issuer,)}
    if change.label not in defaults or change.new is None:
        return []
    values = change.new if isinstance(change.new, list) else [change.new]
    entries = {_ALIASES.get(entry, entry) for value in values for entry in value.split(",")}
    return [entry for entry in defaults[change.label] if entry not in entries]


def _lost_eviction_signals(old: Settings, new: Settings) -> Iterator[Finding]:
    def watched(settings: Settings) -> set[str]:
        given = settings.kubelet.get("evictionHard")
        merged = given is None or settings.kubelet.get("mergeDefaultEvictionSettings")
        return {*(given or ()), *(_EVICTION_SIGNALS if merged else ())}

    if lost := sorted((watched(old) - watched(new)).intersection(_EVICTION_SIGNALS)):
        fact = f"replaces all of the kubelet's thresholds, and so loses {', '.join(lost)}"
        yield _warning(
            "kubelet.evictionHard", checks.DEFAULT_REPLACED, fact, "Set those signals too."
        )


def _unmounted_etcd_files(new: Settings, changes: tuple[Difference, ...]) -> Iterator[Finding]:
    for need in needed_paths(new.cluster):
        key = f"etcd.local.extraArgs.{need.flag}"
        if need.section == "etcd" and not need.mounted and any(within(c, key) for c in changes):
            fact = "names a file that etcd cannot see: kubeadm gives it no extra volumes"
            fix = "Put the file in the etcd folder of certificatesDir."
            yield _warning(key, checks.UNMOUNTED_FILE, fact, fix)


def _silent_audit(new: Settings) -> Iterator[Finding]:
    flags = extra_args(new.cluster, "apiServer")
    policy = "audit-policy-file" in flags
    if policy != ("audit-log-path" in flags or "audit-webhook-config-file" in flags):
        key = f"apiServer.extraArgs.{'audit-log-path' if policy else 'audit-policy-file'}"
        yield _warning(
            key, checks.RELATED_SETTING, "is not set, so nothing is audited", "Set it too."
        )
