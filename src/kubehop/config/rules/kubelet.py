"""The kubelet's rules. Source: pkg/kubelet/apis/config/validation, and the binaries to 1.34."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from kubehop.config.formats import is_label_key, is_label_value, scheme
from kubehop.config.rules.rule import Rule
from kubehop.config.units import amount
from kubehop.model.value import Document
from kubehop.model.version import Version
from kubehop.releases.catalog import NEWEST, OLDEST, removals

_ON_SINCE = {
    "GracefulNodeShutdown": 23,
    "RotateKubeletServerCertificate": 23,
    "GracefulNodeShutdownBasedOnPodPriority": 24,
    "LoggingBetaOptions": 25,
    "KubeletTracing": 27,
    "ImageMaximumGCAge": 30,
    "NodeSwap": 30,
    "KubeletCrashLoopBackOffMax": 35,
    "KubeletEnsureSecretPulledImages": 35,
    "CustomCPUCFSQuotaPeriod": 36,
    "NodeLogQuery": 36,
    "MemoryQoS": 37,
}
"""The first minor in which a gate that a rule asks about is on by default. The rest are off."""
_CIPHER_SUITE = (
    "TLS_(AES_128_GCM_SHA256|AES_256_GCM_SHA384|CHACHA20_POLY1305_SHA256"
    "|ECDHE_(RSA|ECDSA)_WITH_CHACHA20_POLY1305(_SHA256)?"
    "|(ECDHE_)?RSA_WITH_3DES_EDE_CBC_SHA"
    "|(RSA|ECDHE_RSA|ECDHE_ECDSA)_WITH_"
    "(RC4_128_SHA|AES_128_CBC_SHA(256)?|AES_256_CBC_SHA|AES_128_GCM_SHA256|AES_256_GCM_SHA384))"
)
_AFTER_SHUTDOWN = ("GracefulNodeShutdownBasedOnPodPriority", "WindowsGracefulNodeShutdown")
_ALLOWLISTED = "NeverVerifyAllowlistedImages"


def is_on(gate: str, gates: Mapping[str, Any], minor: int) -> bool:
    """Whether a gate is on. After AllAlpha or AllBeta, each that is not named counts as on."""
    if gate in gates:
        return bool(gates[gate])
    everything = gates.get("AllAlpha") or gates.get("AllBeta")
    return bool(everything) or minor >= _ON_SINCE.get(gate, minor + 1)


def _needs_gate(
    field: str,
    gate: str,
    since: int = OLDEST.minor,
    when: Callable[[Any], object] = lambda _: True,
) -> Rule:
    return Rule(
        f"{field} featureGates.{gate}",
        lambda value, on: when(value) and not on,
        f"needs a gate that is off in {{release}}. Set featureGates.{gate} to true, or remove it.",
        since,
    )


def _one_of(field: str, *choices: str, since: int, until: int = NEWEST.minor) -> Rule:
    return Rule(
        field,
        lambda value: value not in choices,
        f"is {{0}}, which the kubelet {{release}} does not know. Use one of {', '.join(choices)}.",
        since,
        until,
    )


def _is_removed(gate: str, minor: int) -> bool:
    return any(gate in removed.gates for _, removed in removals(Version(1, minor)))


def _is_locked(gate: str, gates: Mapping[str, Any], minor: int) -> bool:
    on = bool(gates[gate])
    return any(removed.forbids(gate, on) for _, removed in removals(Version(1, minor)))


def _outlives_shutdown_gate(on: bool, gates: Mapping[str, Any]) -> bool:
    """Whether a gate that depends on GracefulNodeShutdown is on without it. Both are beta."""
    default = gates.get("AllBeta", True)
    return not on and any(gates.get(gate, default) for gate in _AFTER_SHUTDOWN)


def _is_cpu_set(text: str) -> bool:
    ranges = [re.fullmatch("([0-9]{1,9})(?:-([0-9]{1,9}))?", part) for part in text.split(",")]
    return all(each and int(each[1]) <= int(each[2] or each[1]) for each in ranges)


def _has_bad_limit(reservations: list[Document]) -> bool:
    limits = [
        ((each.get("numaNode") or 0, name), size)
        for each in reservations
        for name, size in (each.get("limits") or {}).items()
    ]
    return len(dict(limits)) < len(limits) or any(
        not amount(size) or not re.fullmatch("memory|hugepages-.*", name)
        for (_, name), size in limits
    )


def _enforced(kind: str) -> tuple[Rule, ...]:
    names = {f"{kind}-reserved", f"{kind}-reserved-compressible"}
    return (
        Rule(
            f"enforceNodeAllocatable.* {kind}ReservedCgroup",
            lambda name, cgroup: name in names and not cgroup,
            f"is {{0}}, which needs {kind}ReservedCgroup. Set that too.",
        ),
        Rule(
            "enforceNodeAllocatable",
            names.issubset,
            f"has both {' and '.join(sorted(names))}. Keep one.",
        ),
        Rule(
            f"reservedSystemCPUs {kind}ReservedCgroup",
            lambda _, cgroup: cgroup,
            f"cannot stand beside {kind}ReservedCgroup. Remove one.",
        ),
    )


_ENFORCEMENTS = ("pods", "system-reserved", "kube-reserved", "none")
_RESOURCES = (
    _one_of("enforceNodeAllocatable.*", *_ENFORCEMENTS, since=23, until=31),
    _one_of(
        "enforceNodeAllocatable.*",
        *_ENFORCEMENTS,
        "system-reserved-compressible",
        "kube-reserved-compressible",
        since=32,
    ),
    *_enforced("system"),
    *_enforced("kube"),
    Rule(
        "enforceNodeAllocatable",
        lambda names: "none" in names and len(names) > 1,
        "has none beside other entries. Remove none, or the others.",
    ),
    Rule(
        "enforceNodeAllocatable",
        lambda names: len(set(names)) < len(names),
        "has an entry twice. Remove one.",
        since=31,
    ),
    Rule(
        "cgroupsPerQOS enforceNodeAllocatable minor",
        lambda on, names, minor: not on and names and (names != ["none"] or minor < 31),
        "is false, so nothing can be enforced. Set enforceNodeAllocatable to [].",
    ),
    Rule("systemCgroups cgroupRoot", lambda _, root: not root, "needs cgroupRoot. Set that too."),
    Rule(
        "reservedSystemCPUs",
        lambda text: not _is_cpu_set(text),
        "is {0}, which is no list of CPUs. Write it as 0,2-3.",
    ),
    Rule(
        "reservedMemory",
        _has_bad_limit,
        "may limit only memory and hugepages-SIZE, each once for a NUMA node and not to zero. "
        "Correct it.",
    ),
    _needs_gate("cpuCFSQuotaPeriod", "CustomCPUCFSQuotaPeriod", when=lambda period: period != 0.1),
    Rule(
        "cpuCFSQuotaPeriod minor",
        lambda period, minor: not (1e-3 if minor >= 26 else 1e-6) <= period <= 1,
        "is {0}. Choose a period from 1ms to 1s.",
    ),
    Rule(
        "memoryThrottlingFactor",
        lambda factor: not 0 < factor <= 1,
        "is {0}. Choose a number above 0, and 1 at most.",
    ),
    # 0.9 was the default until then, and is let through.
    _needs_gate("memoryThrottlingFactor", "MemoryQoS", 37, lambda factor: factor != 0.9),
    _one_of("memoryReservationPolicy", "None", "TieredReservation", since=36),
    _needs_gate("memoryReservationPolicy", "MemoryQoS", 36, lambda name: name != "None"),
    _one_of("memorySwap.swapBehavior", "LimitedSwap", "UnlimitedSwap", since=23, until=29),
    _one_of("memorySwap.swapBehavior", "NoSwap", "LimitedSwap", since=30),
    _needs_gate("memorySwap.swapBehavior", "NodeSwap"),
    Rule(
        "evictionSoft.* evictionSoft evictionSoftGracePeriod",
        lambda signal, soft, periods: (
            soft[signal] not in ("0%", "100%") and signal not in (periods or {})
        ),
        "has no grace period. Add {0} to evictionSoftGracePeriod.",
        even_unset=True,
    ),
    Rule(
        "userNamespaces.idsPerPod",
        lambda count: count % 2**16 or not 0 < count < 2**32,
        "is {0}. Choose a multiple of 65536, below 4294967296.",
        since=33,
    ),
)

_IMAGES = (
    Rule(
        "imageGCHighThresholdPercent imageGCLowThresholdPercent",
        lambda high, low: high <= low,
        "is {0}, and must be above imageGCLowThresholdPercent, which is {1}. Change one of them.",
    ),
    Rule(
        "imageGCLowThresholdPercent imageGCHighThresholdPercent",
        lambda low, high: high <= low,
        "is {0}, and must be below imageGCHighThresholdPercent, which is {1}. Change one of them.",
    ),
    Rule("imageMinimumGCAge", lambda age: age < 0, "is {0}. Choose 0s or more.", since=36),
    _needs_gate("imageMaximumGCAge", "ImageMaximumGCAge", 29),
    Rule(
        "imageMaximumGCAge imageMinimumGCAge",
        lambda most, least: most <= max(least, 0),
        "is {0}, and must be above imageMinimumGCAge, which is {1}. Change one of them.",
        since=29,
    ),
    Rule("maxParallelImagePulls", lambda count: count < 1, "is {0}. Choose 1 or more.", since=27),
    Rule(
        "maxParallelImagePulls serializeImagePulls",
        lambda count, serial: count > 1 and serial,
        "is {0}, and serializeImagePulls is true. Set that to false.",
        since=27,
    ),
    _one_of(
        "imagePullCredentialsVerificationPolicy",
        *("NeverVerify", "NeverVerifyPreloadedImages", _ALLOWLISTED, "AlwaysVerify"),
        since=33,
    ),
    _needs_gate("imagePullCredentialsVerificationPolicy", "KubeletEnsureSecretPulledImages", 33),
    Rule(
        "preloadedImagesVerificationAllowlist imagePullCredentialsVerificationPolicy",
        lambda _, policy: policy != _ALLOWLISTED,
        f"needs imagePullCredentialsVerificationPolicy: {_ALLOWLISTED}. Set that too.",
        since=33,
    ),
)

_SHUTDOWN = (
    *(
        rule
        for field in ("shutdownGracePeriod", "shutdownGracePeriodCriticalPods")
        for rule in (
            Rule(field, lambda period: period < 1, "is {0}. Choose 0s, or 1s or more."),
            _needs_gate(field, "GracefulNodeShutdown"),
        )
    ),
    Rule(
        "shutdownGracePeriodCriticalPods shutdownGracePeriod",
        lambda part, whole: part > whole,
        "is {0}, and is a part of shutdownGracePeriod. Make that at least as long.",
    ),
    _needs_gate("shutdownGracePeriodByPodPriority", "GracefulNodeShutdownBasedOnPodPriority"),
    Rule(
        "shutdownGracePeriodByPodPriority shutdownGracePeriod",
        lambda _, period: period > 0,
        "cannot stand beside shutdownGracePeriod. Remove one.",
    ),
    Rule(
        "featureGates.GracefulNodeShutdown featureGates",
        _outlives_shutdown_gate,
        f"is false, but {' and '.join(_AFTER_SHUTDOWN)} depend on it. Set both to false.",
        since=35,
    ),
)

_LOGS = (
    Rule("containerLogMaxWorkers", lambda count: count < 1, "is {0}. Choose 1 or more.", since=30),
    Rule(
        "containerLogMonitorInterval",
        lambda period: period < 3,
        "is {0}. Choose 3s or more.",
        since=30,
    ),
    Rule(
        "podLogsDir",
        lambda path: not path.isascii() or re.match(r"(?=/.)(.*/)\.{0,2}(/|$)", path),
        "is {0}. Write it in ASCII, with no `..`, no double slash and no slash at its end.",
        since=30,
    ),
    _needs_gate("enableSystemLogQuery", "NodeLogQuery", 27, bool),
    Rule(
        "enableSystemLogQuery enableSystemLogHandler",
        lambda query, handler: query and handler is False,
        "needs enableSystemLogHandler. Set that to true.",
        since=27,
    ),
    Rule(
        "logging.flushFrequency",
        lambda period: period < 0,
        "is {0}. Choose a period above 0s.",
        since=35,
    ),
    _needs_gate("logging.format", "LoggingBetaOptions", 25),
    _needs_gate("logging.options.json.infoBufferSize", "LoggingAlphaOptions", 25),
    _needs_gate("logging.options.text.infoBufferSize", "LoggingAlphaOptions", 30),
    Rule(
        "logging.vmodule logging.format",
        lambda _, format: format != "text",
        "works only with the format text. Remove it, or change logging.format.",
    ),
    Rule(
        "logging.vmodule.*",
        lambda item: not re.fullmatch("[^=,]+", item.get("filePattern") or ""),
        "needs a filePattern with no comma and no equals sign. Correct it.",
    ),
    _needs_gate("tracing", "KubeletTracing", 25),
    Rule(
        "tracing.samplingRatePerMillion",
        lambda rate: not 0 <= rate <= 10**6,
        "is {0}. Choose a number from 0 to 1000000.",
        since=25,
    ),
    Rule(
        "tracing.endpoint",
        lambda url: "//" in url and scheme(url) not in ("dns", "unix", "unix-abstract"),
        "takes no scheme but dns, unix or unix-abstract. Write it as HOST:PORT.",
        since=25,
    ),
    Rule(
        "showHiddenMetricsForVersion minor",
        lambda version, minor: version != f"1.{minor - 1}",
        "is {0}, and must be the minor before {release}. Correct it, or remove it.",
    ),
)

RULES = (
    *_RESOURCES,
    *_IMAGES,
    *_SHUTDOWN,
    *_LOGS,
    Rule("featureGates.* minor", _is_removed, "is gone from the kubelet {release}. Remove it."),
    Rule(
        "featureGates.* featureGates minor",
        _is_locked,
        "is locked to the other value in the kubelet {release}. Remove it.",
        since=35,
    ),
    _needs_gate("defaultPodSysctls", "DefaultPodSysctls", 37),
    _needs_gate("serverTLSBootstrap", "RotateKubeletServerCertificate"),
    Rule(
        "tlsCipherSuites.*",
        lambda name: not re.fullmatch(_CIPHER_SUITE, name),
        "is {0}, which Go does not know. `kubelet --help` lists the cipher suites.",
    ),
    Rule("runOnce", bool, "is gone from the kubelet {release}. Remove it.", since=32),
    _needs_gate("crashLoopBackOff.maxContainerRestartPeriod", "KubeletCrashLoopBackOffMax", 32),
    Rule(
        "crashLoopBackOff.maxContainerRestartPeriod",
        lambda period: not 1 <= period <= 300,
        "is {0}. Choose a period from 1s to 5m.",
        since=32,
    ),
    Rule(
        "registerWithTaints.*.key",
        lambda key: not is_label_key(key),
        "is {0}, which cannot be a taint's key. Write it as NAME or example.com/NAME.",
    ),
    Rule(
        "registerWithTaints.*.value",
        lambda value: not is_label_value(value),
        "is {0}. Use up to 63 letters and digits, with only -, _ or . between them.",
    ),
    Rule("registerWithTaints.*.timeAdded", bool, "is set by Kubernetes alone. Remove it."),
)
