"""The shapes of kubeadm's, the kubelet's and kube-proxy's configuration."""

from dataclasses import dataclass
from typing import Any

from kubehop.config import schema
from kubehop.config.convert import api_of, convert
from kubehop.config.units import normal_duration, normal_quantity
from kubehop.diff.shapes.container import FLAG, CommandLine, by_flag, flag_values
from kubehop.diff.shapes.objects import QUANTITY
from kubehop.diff.shapes.shape import ANY, SET, Keyed, Leaf, Path, Record, Shape, defaults, expect
from kubehop.model.value import Document


@dataclass
class Setting(Shape):
    """A field of a Go struct, at any depth, where a zero value says that it is not set."""

    zeros: tuple[Any, ...]
    whole = False

    def normal(self, value: Any) -> Any:
        spelled = normal_duration(value)
        unset = any(type(spelled) is type(zero) and spelled == zero for zero in self.zeros)
        return None if unset else spelled


class EmptyCounts(Record):
    """A mapping that says something by being empty. With entries, it is compared by them."""

    def parts(self, value: Any, path: Path) -> Document | None:
        return None if value == {} else super().parts(value, path)


class Arguments(Shape):
    """kubeadm's list of names and values, in which a name may repeat."""

    whole = False

    def split(self, value: Any) -> Document:
        values: dict[str, list[str]] = {}
        for item in expect(value, list, "a list of names and values"):
            name = expect(expect(item, dict, "a name and a value").get("name"), str, "a name")
            text = expect(item.get("value", ""), str, f"text for {name} (put it in quotes)")
            values.setdefault(name, []).append(text)
        return by_flag(values)

    def child(self, key: str) -> Shape:
        return FLAG

    def put(self, value: Any, key: str, part: Any) -> Any:
        items = value or []
        at = next((at for at, item in enumerate(items) if item["name"] == key), len(items))
        placed = [{"name": key, "value": text} for text in flag_values(part)]
        return items[:at] + placed + [item for item in items[at:] if item["name"] != key]


class KubeadmConfig(Record):
    """Seen as v1beta4, and written back in the API version that it had."""

    def split(self, value: Any) -> Document:
        return _converted(super().split(value), "v1beta4")

    def put(self, value: Any, key: str, part: Any) -> Any:
        return _converted(super().put(self.split(value), key, part), api_of(value))


def _converted(document: Document, api: str) -> Document:
    """Keeps the fields that v1beta4 has no place for: a change to them must still show."""
    result = convert(document, api)
    for section, name in (("apiServer", "timeoutForControlPlane"), ("dns", "type")):
        if isinstance(document.get(section), dict) and name in document[section]:
            result[section][name] = document[section][name]
    return result


_SETTING = Setting(("", "0s", []))
_OFF_UNLESS_SET = Setting(("", "0s", [], False))
_ZERO_COUNTS = Setting(())


def _settings(**fields: Shape) -> Record:
    return Record(fields, _SETTING)


def _durations(**values: str) -> dict[str, Shape]:
    return {name: Setting(("0s", value)) for name, value in values.items()}


def _optional_durations(**values: str) -> dict[str, Shape]:
    """Go holds these behind a pointer, so `0s` does not ask for the default."""
    return {name: Setting((value,)) for name, value in values.items()}


def _where_zero_counts(record: schema.Struct, rest: Shape) -> dict[str, Shape]:
    """Shapes for the fields in which a zero is a value: pointers, and the entries of maps."""
    shapes: dict[str, Shape] = {}
    for name, field in record.fields.items():
        if not isinstance(field, schema.Struct):
            if field.zero_counts or isinstance(field, schema.MapOf):
                shapes[name] = _ZERO_COUNTS
        elif field.zero_counts:
            shapes[name] = EmptyCounts(_where_zero_counts(field, rest), rest)
        elif inner := _where_zero_counts(field, rest):
            shapes[name] = Record(inner, rest)
    return shapes


def _component(kind: str, api: str, rest: Shape, **fields: Shape) -> Record:
    return Record(_where_zero_counts(schema.schema(kind, api), rest) | fields, rest)


_LOGGING = _settings(
    format=Setting(("", "text")),
    flushFrequency=Setting((0, "0s", "5s", 5 * 10**9)),
    verbosity=Leaf(0),
    options=Setting(("0", 0, False)),
)
_KUBELET = _component(
    "KubeletConfiguration",
    "v1beta1",
    _SETTING,
    logging=_LOGGING,
    authentication=_settings(webhook=_settings(**_durations(cacheTTL="2m"))),
    authorization=_settings(
        webhook=_settings(**_durations(cacheAuthorizedTTL="5m", cacheUnauthorizedTTL="30s"))
    ),
    evictionHard=EmptyCounts(rest=QUANTITY),
    enforceNodeAllocatable=Leaf(["pods"]),
    containerLogMaxSize=Leaf("10Mi", normal_quantity),
    **dict.fromkeys(
        ("kubeReserved", "systemReserved", "evictionSoft", "evictionMinimumReclaim"),
        Record(rest=QUANTITY),
    ),
    **defaults(maxPods=110, port=10250, readOnlyPort=0, address="0.0.0.0", containerLogMaxFiles=5),
    **defaults(imageGCHighThresholdPercent=85, imageGCLowThresholdPercent=80),
    **defaults(failSwapOn=True, oomScoreAdj=-999, podsPerCore=0),
    **defaults(protectKernelDefaults=False, rotateCertificates=False, serverTLSBootstrap=False),
    **defaults(enableContentionProfiling=False, kernelMemcgNotification=False),
    **_durations(syncFrequency="1m", fileCheckFrequency="20s", httpCheckFrequency="20s"),
    **_durations(runtimeRequestTimeout="2m", imageMinimumGCAge="2m", volumeStatsAggPeriod="1m"),
    **_durations(cpuManagerReconcilePeriod="10s", evictionPressureTransitionPeriod="5m"),
    **_durations(streamingConnectionIdleTimeout="4h"),
)
_KUBE_PROXY = _component(
    "KubeProxyConfiguration",
    "v1alpha1",
    _OFF_UNLESS_SET,
    logging=_LOGGING,
    clientConnection=Setting(("", 0)),
)

_COMPONENT = {
    "extraArgs": Arguments(),
    "extraEnvs": Keyed(Record({"value": Leaf("")}, whole=True), last_wins=True),
    "extraVolumes": Keyed(Record(defaults(readOnly=False, pathType=""), whole=True)),
}
_LOCAL_ETCD = _settings(
    dataDir=Setting(("", "/var/lib/etcd")), serverCertSANs=SET, peerCertSANs=SET, **_COMPONENT
)
_CLUSTER = {
    "apiServer": _settings(
        certSANs=SET, **_optional_durations(timeoutForControlPlane="4m"), **_COMPONENT
    ),
    "controllerManager": _settings(**_COMPONENT),
    "scheduler": _settings(**_COMPONENT),
    "etcd": _settings(local=_LOCAL_ETCD),
    "networking": _settings(**defaults(dnsDomain="cluster.local", serviceSubnet="10.96.0.0/12")),
    "dns": Record(defaults(type="CoreDNS"), _OFF_UNLESS_SET),
    "proxy": _OFF_UNLESS_SET,
    **defaults(certificatesDir="/etc/kubernetes/pki", clusterName="kubernetes"),
    **defaults(imageRepository="registry.k8s.io", encryptionAlgorithm="RSA-2048"),
    **_optional_durations(certificateValidityPeriod="8760h", caCertificateValidityPeriod="87600h"),
}
_ENDPOINT = _settings(bindPort=Leaf(6443))
_TIMEOUTS = _settings(
    **_optional_durations(controlPlaneComponentHealthCheck="4m", kubeletHealthCheck="4m"),
    **_optional_durations(kubernetesAPICall="1m", etcdAPICall="2m", tlsBootstrap="5m"),
    **_optional_durations(discovery="5m", upgradeManifests="5m"),
)
_NODE = {
    "nodeRegistration": _settings(
        kubeletExtraArgs=Arguments(),
        taints=ANY,  # An empty list keeps kubeadm from adding its own taint.
        ignorePreflightErrors=SET,
        **defaults(imagePullPolicy="IfNotPresent", imagePullSerial=True),
    ),
    "localAPIEndpoint": _ENDPOINT,
    "controlPlane": Record({"localAPIEndpoint": _ENDPOINT}, _SETTING, whole=True),
    "discovery": _settings(timeout=_ZERO_COUNTS),
    "skipPhases": SET,
    "timeouts": _TIMEOUTS,
}
_UPGRADE = _settings(
    skipPhases=SET,
    ignorePreflightErrors=SET,
    **defaults(certificateRenewal=True, etcdUpgrade=True),
    **defaults(imagePullPolicy="IfNotPresent", imagePullSerial=True),
)

CONFIGS: dict[str, Shape] = {
    "ClusterConfiguration": KubeadmConfig(_CLUSTER, _SETTING),
    "InitConfiguration": KubeadmConfig(_NODE, _SETTING),
    "JoinConfiguration": KubeadmConfig(_NODE, _SETTING),
    "UpgradeConfiguration": _settings(apply=_UPGRADE, node=_UPGRADE, timeouts=_TIMEOUTS),
    "KubeletConfiguration": _KUBELET,
    "KubeProxyConfiguration": _KUBE_PROXY,
    "KubeletFlags": CommandLine(),
}
