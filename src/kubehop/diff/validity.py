"""Ways in which two changes, each sound alone, make a pod that Kubernetes rejects."""

from collections.abc import Iterator
from itertools import combinations

from kubehop.config.units import amount
from kubehop.diff.compare import pod_spec
from kubehop.diff.shapes.objects import PROBES
from kubehop.diff.shapes.shape import Path
from kubehop.model.value import Document

Clash = tuple[Path, Path]
"""Two places that do not fit together."""

_HANDLERS = ("exec", "grpc", "httpGet", "tcpSocket")


def clashes(document: Document) -> list[Clash]:
    """List the pairs of places in a pod or a workload that do not fit together."""
    root, spec = pod_spec(document)
    volumes = spec.get("volumes", {})
    pairs: list[Clash] = []
    for name, volume in volumes.items():
        pairs += _rivals(("volumes", name), [source for source in volume if source != "name"])
    for group in ("containers", "initContainers"):
        for name, container in spec.get(group, {}).items():
            here = (group, name)
            pairs += [((*here, *one), (*here, *other)) for one, other in _within(container)]
            pairs += [
                ((*here, "volumeMounts", path), ("volumes", str(mount.get("name"))))
                for path, mount in container.get("volumeMounts", {}).items()
                if str(mount.get("name")) not in volumes
            ]
    return [((*root, *one), (*root, *other)) for one, other in pairs]


def _within(container: Document) -> Iterator[Clash]:
    ports = container.get("ports", {})
    names = [port.get("name") for port in ports.values()]
    for one, other in combinations(ports, 2):
        if "name" in ports[one] and ports[one]["name"] == ports[other].get("name"):
            yield ("ports", one), ("ports", other)
    for probe in PROBES:
        handlers = [handler for handler in _HANDLERS if handler in container.get(probe, {})]
        yield from _rivals((probe,), handlers)
        port = container.get(probe, {}).get("httpGet", {}).get("port")
        if isinstance(port, str) and port not in names:
            yield (probe, "httpGet", "port"), ("ports",)
    for name, variable in container.get("env", {}).items():
        yield from _rivals(("env", name), [key for key in variable if key.startswith("value")])
    resources = container.get("resources", {})
    for name, limit in resources.get("limits", {}).items():
        most, request = amount(limit), amount(resources.get("requests", {}).get(name))
        if most is not None and request is not None and request > most:
            yield ("resources", "limits", name), ("resources", "requests", name)


def _rivals(path: Path, fields: list[str]) -> list[Clash]:
    """Pair up fields of which only one may be set."""
    return [((*path, one), (*path, other)) for one, other in combinations(sorted(fields), 2)]
