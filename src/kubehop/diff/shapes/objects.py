"""The shapes of Kubernetes API objects, with the defaults that the API server fills in."""

from kubehop.config.units import normal_quantity
from kubehop.diff.shapes.container import Container, Image
from kubehop.diff.shapes.shape import IGNORED, SET, Keyed, Leaf, Record, Shape, defaults
from kubehop.model.value import Document

PROBES = ("livenessProbe", "readinessProbe", "startupProbe")
QUANTITY = Leaf(spell=normal_quantity)

_SERVER_SET = (
    "creationTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
)
_BOOKKEEPING = (
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
    "kubeadm.kubernetes.io/component-config.hash",
    "kubectl.kubernetes.io/last-applied-configuration",
)
_METADATA = Record(
    {
        **dict.fromkeys(_SERVER_SET, IGNORED),
        "labels": Record(),
        "annotations": Record(dict.fromkeys(_BOOKKEEPING, IGNORED)),
    }
)


def api_object(**fields: Shape) -> Record:
    """Return the shape of an API object with these fields beside its metadata and status."""
    return Record({"metadata": _METADATA, "status": IGNORED, **fields})


def _entry(**fields: Shape) -> Record:
    return Record(fields, whole=True)


def _port(number: str) -> Keyed:
    def key(port: Document) -> str | None:
        return f"{port[number]}/{port.get('protocol') or 'TCP'}" if number in port else None

    return Keyed(_entry(**defaults(protocol="TCP", name="", hostPort=0)), key, last_wins=True)


def _taint(toleration: Document) -> str:
    """Name a toleration as kubectl writes its taint: `key=value:effect`."""
    marks = (("=", "value"), (":", "effect"))
    rest = "".join(f"{mark}{toleration[name]}" for mark, name in marks if toleration.get(name))
    return f"{toleration.get('key') or '*'}{rest}"


def _permission(rule: Document) -> str:
    names = ("verbs", "apiGroups", "resources", "resourceNames", "nonResourceURLs")
    lists = (SET.meaning(rule.get(name)) for name in names)
    words = (each if isinstance(each, list) else [str(each)] for each in lists if each)
    return " ".join(",".join(word or "core" for word in each) for each in words)


_HTTP_GET = _entry(**defaults(scheme="HTTP", path="/", host=""))
_HOOK = _entry(httpGet=_HTTP_GET)
_PROBE = _entry(
    httpGet=_HTTP_GET,
    grpc=_entry(service=Leaf("")),
    **defaults(initialDelaySeconds=0, timeoutSeconds=1, periodSeconds=10),
    **defaults(successThreshold=1, failureThreshold=3),
)
_SOURCE = _entry(
    fieldRef=_entry(apiVersion=Leaf("v1")),
    resourceFieldRef=_entry(divisor=Leaf(normal_quantity(0), normal_quantity)),
)
_VARIABLE = _entry(value=Leaf(""), valueFrom=_SOURCE)
_MOUNT = _entry(**defaults(readOnly=False, subPath="", mountPropagation="None"))
_CONTAINER = Container(
    {
        "image": Image(),
        "env": Keyed(_VARIABLE, last_wins=True),
        "envFrom": Leaf([]),
        "ports": _port("containerPort"),
        "volumeMounts": Keyed(_MOUNT, lambda mount: mount.get("mountPath")),
        "resources": Record({"limits": Record(rest=QUANTITY), "requests": Record(rest=QUANTITY)}),
        "securityContext": Record({"capabilities": Record(rest=SET), "privileged": Leaf(False)}),
        "lifecycle": _entry(postStart=_HOOK, preStop=_HOOK),
        **dict.fromkeys(PROBES, _PROBE),
        **defaults(terminationMessagePath="/dev/termination-log", terminationMessagePolicy="File"),
        **defaults(stdin=False, tty=False),
    },
    whole=True,
)
_FILES = _entry(defaultMode=Leaf(0o644))
_VOLUME = _entry(
    hostPath=_entry(type=Leaf("")),
    emptyDir=_entry(medium=Leaf(""), sizeLimit=QUANTITY),
    **dict.fromkeys(("configMap", "secret", "projected", "downwardAPI"), _FILES),
)
_TOLERATION = _entry(**defaults(operator="Equal", key="", value="", effect=""))
POD_SPEC = Record(
    {
        "containers": Keyed(_CONTAINER),
        "initContainers": Keyed(_CONTAINER),
        "volumes": Keyed(_VOLUME),
        "tolerations": Keyed(_TOLERATION, _taint, last_wins=True),
        "imagePullSecrets": Keyed(_entry(), last_wins=True),
        "affinity": Record(),
        "nodeSelector": Record(),
        "securityContext": Record(),
        "serviceAccount": IGNORED,  # The API server's copy of serviceAccountName.
        **defaults(dnsPolicy="ClusterFirst", restartPolicy="Always", enableServiceLinks=True),
        **defaults(schedulerName="default-scheduler", terminationGracePeriodSeconds=30),
        **defaults(hostNetwork=False, hostPID=False, hostIPC=False),
    }
)


def _workload(strategy: str, rolling: dict[str, Shape], **fields: Shape) -> Record:
    spec = {
        "template": api_object(spec=POD_SPEC),
        strategy: Record({"type": Leaf("RollingUpdate"), "rollingUpdate": Record(rolling)}),
        **defaults(revisionHistoryLimit=10, minReadySeconds=0),
    }
    return api_object(spec=Record(spec | fields))


_SERVICE_SPEC = Record(
    {
        "ports": _port("port"),
        "selector": Record(),
        "clusterIPs": IGNORED,  # These two follow from clusterIP and ipFamilyPolicy.
        "ipFamilies": IGNORED,
        **defaults(type="ClusterIP", sessionAffinity="None"),
        **defaults(internalTrafficPolicy="Cluster", ipFamilyPolicy="SingleStack"),
    }
)

OBJECTS: dict[str, Shape] = {
    "Pod": api_object(spec=POD_SPEC),
    "Deployment": _workload(
        "strategy",
        defaults(maxSurge="25%", maxUnavailable="25%"),
        **defaults(replicas=1, progressDeadlineSeconds=600, paused=False),
    ),
    "DaemonSet": _workload("updateStrategy", defaults(maxSurge=0, maxUnavailable=1)),
    "Service": api_object(spec=_SERVICE_SPEC),
    "ClusterRole": api_object(
        rules=Keyed(Record(rest=SET, whole=True), _permission, last_wins=True)
    ),
}
