"""Which checks run on the plans for upgrades, settings and certificates."""

from collections.abc import Callable, Iterable, Sequence

from kubehop.checks.encryption import check_encryption
from kubehop.checks.etcd import check_etcd
from kubehop.checks.files import check_files
from kubehop.checks.health import check_health
from kubehop.checks.hosts.certificates import check_certificates
from kubehop.checks.hosts.disks import check_disks
from kubehop.checks.hosts.environment import (
    check_clocks,
    check_images,
    check_single_endpoints,
    check_unread_hosts,
)
from kubehop.checks.hosts.modules import check_modules
from kubehop.checks.hosts.platform import check_platforms
from kubehop.checks.hosts.sockets import check_sockets
from kubehop.checks.hosts.static_pods import check_static_pods
from kubehop.checks.hosts.tools import check_tools
from kubehop.checks.hosts.upkeep import check_upkeep
from kubehop.checks.releases import check_releases
from kubehop.checks.rotation import check_rotation
from kubehop.checks.settings.rejected import check_rejected
from kubehop.checks.settings.repeated_keys import check_repeated_keys
from kubehop.checks.settings.token_issuer import check_token_issuer
from kubehop.checks.settings.verdicts import check_verdicts
from kubehop.checks.workloads.drains import check_drains
from kubehop.checks.workloads.usage import check_usage
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Hop

Checker = Callable[[Snapshot, Sequence[Hop]], Iterable[Finding]]
"""Judges a snapshot against the hops of a plan. There is always at least one hop."""

_EVERY_PLAN: tuple[Checker, ...] = (
    check_encryption,
    check_files,
    check_static_pods,
    check_repeated_keys,
    check_drains,
    check_unread_hosts,
    check_tools,
    check_modules,
    check_disks,
    check_images,
    check_verdicts,
    check_upkeep,
)
_UPGRADES_ONLY: tuple[Checker, ...] = (
    check_releases,
    check_rejected,
    check_token_issuer,
    check_usage,
    check_platforms,
    check_certificates,
    check_sockets,
    check_clocks,
    check_single_endpoints,
    check_etcd,
)


def check_plan(snapshot: Snapshot, hops: Sequence[Hop], spared: bool = False) -> list[Finding]:
    """Run the checks that apply to any change. With no hop, only warn of bad health.

    `spared` says that the plan touches no control-plane node.
    """
    return [
        *check_rotation(snapshot, bool(hops)),
        *check_health(snapshot, bool(hops), spared),
        *_run(_EVERY_PLAN, snapshot, hops),
    ]


def check_upgrade(snapshot: Snapshot, hops: Sequence[Hop]) -> list[Finding]:
    """Run `check_plan`, and the checks that apply only when versions change."""
    return [*check_plan(snapshot, hops), *_run(_UPGRADES_ONLY, snapshot, hops)]


def _run(checkers: Iterable[Checker], snapshot: Snapshot, hops: Sequence[Hop]) -> list[Finding]:
    if not hops:
        return []
    return [finding for checker in checkers for finding in checker(snapshot, hops)]
