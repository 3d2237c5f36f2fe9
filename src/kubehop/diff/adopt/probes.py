"""Flags from which kubeadm derives a component's probes, such as the scheduler's --bind-address.

Somebody who opens a metrics address by hand leaves the probes at 127.0.0.1. With that flag in
extraArgs, kubeadm would move them. So the flag is shared, and a patch keeps the probes' host.
"""

from urllib.parse import urlsplit

from kubehop.diff.pods import container
from kubehop.diff.shapes.objects import PROBES
from kubehop.diff.shapes.shape import Path
from kubehop.model.difference import Difference
from kubehop.model.layout import CONTROLLER_MANAGER, ETCD, SCHEDULER
from kubehop.model.value import Document

_PROBE_FLAGS = {
    ETCD: "--listen-metrics-urls",
    CONTROLLER_MANAGER: "--bind-address",
    SCHEDULER: "--bind-address",
}


def is_probe_flag(target: str, edit: Difference) -> bool:
    return edit.path == ("spec", "containers", target, "flags", _PROBE_FLAGS.get(target))


def moves_only_the_host(target: str, edit: Difference) -> bool:
    """Whether kubeadm would keep the probes' scheme and port with that flag in extraArgs."""
    if not isinstance(edit.new, str) or not edit.new:
        return False
    if target != ETCD:
        return True
    try:
        old, new = (urlsplit(str(urls).partition(",")[0]) for urls in (edit.old, edit.new))
        return bool(new.hostname) and (old.scheme, old.port) == (new.scheme, new.port)
    except ValueError:
        return False


def derived_host(target: str, flag_value: str) -> str | None:
    """Return the host that kubeadm gives the probes. None stands for the pod's own address."""
    if target == ETCD:
        # As it is written: `urlsplit` would give it in lower case.
        address = urlsplit(flag_value.partition(",")[0]).netloc
        return address.rpartition(":")[0].strip("[]")
    return None if flag_value in ("0.0.0.0", "::") else flag_value


def host_paths(target: str) -> dict[str, Path]:
    """Return where each probe has its host."""
    return {probe: ("spec", "containers", target, probe, "httpGet", "host") for probe in PROBES}


def kept_hosts(target: str, flag_value: str, live: Document) -> list[Difference]:
    """Return the changes that take the probes from kubeadm's host back to the one they have."""
    derived, changes = derived_host(target, flag_value), []
    for probe, path in host_paths(target).items():
        request = (container(live, target).get(probe) or {}).get("httpGet")
        if request and (host := request.get("host") or None) != derived:
            changes.append(Difference(path, f"{probe}.httpGet.host", derived, host))
    return changes
