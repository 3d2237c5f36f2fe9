"""What differs between Kubernetes minors. The facts and their sources are in `minors/`."""

import tomllib
from datetime import date
from functools import cache
from importlib.resources import files
from typing import Literal

import msgspec

from kubehop.errors import RefusedError
from kubehop.model.value import Value, from_json
from kubehop.model.version import Version
from kubehop.releases.removals import Removals

OLDEST = Version(1, 23)
NEWEST = Version(1, 37)


class Release(Value, frozen=True, forbid_unknown_fields=True):
    """One minor. The fields with a default hold for this minor alone; the rest tend to last."""

    series: Version
    end_of_life: date
    etcd: Version
    """The etcd minor that its kubeadm installs."""
    config_apis: tuple[str, ...]
    """The config API versions that its kubeadm reads, oldest first."""
    stored_config_api: str
    kubelet_config_map: str
    kubeadm_kubelet_skew: int
    """How many minors `kubeadm upgrade apply` lets a kubelet lag without `--force`."""
    addon_hold: Literal["hide-configmaps", "decoy-pod", "phases"]
    """How its kubeadm is kept off CoreDNS and kube-proxy."""
    kubelet_patch_target: bool
    """Whether patches can name `kubeletconfiguration`."""
    instance_config: bool
    """Whether kubeadm keeps the CRI socket in instance-config.yaml by default."""
    min_runtimes: dict[str, Version]
    """By its name in a Node's status, the oldest runtime whose CRI version this kubelet speaks."""
    recommended_runtimes: dict[str, tuple[Version, ...]]
    """The first patch of each series that a runtime's makers recommend. Recorded from 1.34."""
    dockershim: bool
    """Whether its kubelet can still drive Docker by itself."""
    min_kernel: Version
    """What kubeadm's SystemVerification asks for. Like any series, it sorts after its patches."""
    cgroup_v1: Literal["supported", "deprecated", "refused"]
    """Where it is refused, the kubelet starts only with `failCgroupV1: false`."""
    static_pod_references: Literal["allowed", "gated", "refused"]
    """Whether a static pod may name an API object. `gated` is refused unless a gate is off."""
    selinux_mount: bool
    """Whether its kubelet labels every volume that it can by a mount option."""
    sources: tuple[str, ...]

    last_patch: Version | None = None
    """Set once no further patch will come."""
    dropped_kubelet_flags: tuple[str, ...] = ()
    """Flags that kubeadm once wrote to kubeadm-flags.env and that leave it with this minor."""
    admin_group_binding: bool = False
    """Whether this is the first minor whose admin.conf needs `kubeadm:cluster-admins` bound."""
    moved_repositories: dict[str, str] = {}  # noqa: RUF012 (msgspec copies the default)
    """Stored image repositories that its `kubeadm upgrade` replaces, and by what."""
    kubeadm_effects: tuple[str, ...] = ()
    """What its `kubeadm upgrade` does once, beyond versions."""
    cautions: tuple[str, ...] = ()
    """What else this minor changes that can hurt, and that no check looks for."""
    damaging: dict[Version, str] = {}  # noqa: RUF012 (msgspec copies the default)
    """Patch releases whose kubeadm or kubelet is known to break an upgrade, and how."""
    removed: Removals = msgspec.field(default_factory=Removals)


def release(version: Version) -> Release:
    """The facts of that version's minor. A minor past `NEWEST` is taken to behave like it."""
    if version.series < OLDEST:
        raise RefusedError(
            f"Kubernetes {version} is older than {OLDEST}, the oldest minor that kubehop knows. "
            f"Reach {OLDEST} with plain kubeadm first."
        )
    if version.series <= NEWEST:
        return _read(version.series)
    return msgspec.structs.replace(
        _read(NEWEST),
        series=version.series,
        last_patch=None,
        dropped_kubelet_flags=(),
        admin_group_binding=False,
        moved_repositories={},
        kubeadm_effects=(),
        cautions=(),
        damaging={},
        removed=Removals(),
    )


@cache
def removals(upto: Version) -> tuple[tuple[Version, Removals], ...]:
    """Each minor up to that version's, with what it takes away."""
    minors = range(OLDEST.minor, upto.minor + 1)
    return tuple((series := Version(upto.major, m), release(series).removed) for m in minors)


@cache
def _read(series: Version) -> Release:
    text = (files("kubehop.releases") / "minors" / f"{series}.toml").read_text("utf-8")
    return from_json(msgspec.json.encode(tomllib.loads(text)), Release)
