"""The way to a target that keeps skew legal and drains each worker the fewest times.

The control plane climbs one minor a step. A worker rolls only when the next step would leave it
too far behind, and then as far as it can. Rolling sooner would land it on an older minor, which
lasts no longer, so no route drains it less often.
"""

from collections.abc import Collection, Sequence

from kubehop.errors import InputError, RefusedError
from kubehop.model.planning.route import Route, RouteStep, Versions, WorkerPolicy
from kubehop.model.text import listed
from kubehop.model.version import Version
from kubehop.releases.catalog import OLDEST, release
from kubehop.skew.policy import reach


def route(
    versions: Versions,
    target: Version,
    *,
    via: Sequence[Version] = (),
    workers: WorkerPolicy = "all",
    movable: Collection[str] | None = None,
    kube_proxy_moves: bool = True,
) -> Route:
    """Plan the steps that remain. Only workers in `movable` may roll; None means all of them.

    A target without a patch is met by any patch of its minor. A `via` that the cluster has passed
    is ignored, so that the same arguments resume an interrupted run.
    """
    present = _present_version(versions)
    _refuse_downgrade(versions, present, target)
    first, *hops = _stops(present, target, via)
    end = hops[-1] if hops else first

    start = {node.name: node.kubelet for node in versions.workers}
    free = set() if workers == "hold" else set(start if movable is None else movable)
    staying = {name: kubelet for name, kubelet in start.items() if name not in free}
    reasons = [
        *_left_ahead(versions, end),
        *_left_behind(staying, present, end, workers),
        *_stranded_proxy(None if kube_proxy_moves else versions.kube_proxy, end),
    ]
    if reasons:
        raise RefusedError("\n".join(reasons))

    control_planes = tuple(node.name for node in versions.control_planes)
    proxy = versions.kube_proxy if kube_proxy_moves else None
    settled = _hop_is_closed(versions, first) and _proxy_can_wait(proxy, first, hops)
    steps: list[RouteStep] = []
    kubelets = dict(start)
    for stop, following in zip([first, *hops], [*hops, None], strict=True):
        if stop != first or not settled:
            steps.append(RouteStep("control-plane", stop, control_planes))
        if following is None and workers == "all":
            due = [name for name, kubelet in kubelets.items() if kubelet < stop]
        else:
            needed = (following or stop).series
            due = [name for name, kubelet in kubelets.items() if reach(kubelet) < needed]
        if rolled := tuple(name for name in due if name in free):
            steps.append(RouteStep("workers", stop, rolled))
            kubelets.update(dict.fromkeys(rolled, stop))

    drains = sum(len(step.nodes) for step in steps if step.kind == "workers")
    one_by_one = sum(
        max(1, kubelet.minor - start[name].minor)
        for name, kubelet in kubelets.items()
        if kubelet != start[name]
    )
    held = tuple(name for name, kubelet in kubelets.items() if kubelet < end)
    return Route(tuple(steps), drains, one_by_one - drains, held)


def _present_version(versions: Versions) -> Version:
    """Return the newest API server's version. Refuses if one hop cannot take the others there."""
    nodes = versions.control_planes
    if not nodes:
        raise RefusedError(
            "No node is a control-plane node. Check that this is a kubeadm cluster, and that its "
            "control-plane nodes have the node-role.kubernetes.io/control-plane label."
        )
    servers = {node.name: node.apiserver for node in nodes if node.apiserver}
    if unknown := [node.name for node in nodes if node.name not in servers]:
        raise RefusedError(
            f"The API server's version is unknown on {listed(unknown)}. Bring it back, or remove "
            "the node from the cluster."
        )
    oldest, newest = min(servers.values()), max(servers.values())
    release(oldest)  # refuses a cluster from before the oldest known minor
    if behind := [name for name, server in servers.items() if server.minor < newest.minor - 1]:
        raise RefusedError(
            f"API servers run both {oldest} and {newest}, and none may skip a minor. Replace "
            f"{listed(behind)}, or raise the static pods there by hand, one minor at a time, to "
            f"{newest.major}.{newest.minor - 1}."
        )
    return newest


def _refuse_downgrade(versions: Versions, present: Version, target: Version) -> None:
    if target.major != present.major:
        raise InputError(f"There is no route from {present} to {target}. Check the version.")
    controllers = [
        version
        for node in versions.control_planes
        for version in (node.controller_manager, node.scheduler)
        if version
    ]
    newest = max([present, *controllers])
    if target < newest:
        raise RefusedError(
            f"The control plane already runs {newest}, so {target} would be a downgrade. Choose "
            f"{newest} or later, or go back by restoring a backup."
        )


def _stops(present: Version, target: Version, via: Sequence[Version]) -> list[Version]:
    """Choose one version for each minor, from the present one to the target's."""
    chosen = {target.series: target}
    for version in via:
        if not OLDEST <= version.series < target.series:
            raise InputError(
                f"--via {version} is not on the way from {present} to {target}. Name only "
                "versions of the minors before the target's."
            )
        if (other := chosen.setdefault(version.series, version)) != version:
            raise InputError(f"--via names both {other} and {version}. Keep one for each minor.")
    asked = chosen.get(present.series, present)
    first = present if asked.patch is None else max(present, asked)
    later = (Version(target.major, minor + 1) for minor in range(present.minor, target.minor))
    return [first, *(chosen.get(series, series) for series in later)]


def _hop_is_closed(versions: Versions, stop: Version) -> bool:
    return versions.stored in (None, stop) and all(
        {node.apiserver, node.controller_manager, node.scheduler} <= {None, stop}
        and node.kubelet >= stop
        for node in versions.control_planes
    )


def _proxy_can_wait(proxy: Version | None, stop: Version, hops: Sequence[Version]) -> bool:
    """Whether an old kube-proxy can be left to the next hop, as it works with that hop too."""
    if proxy is None:
        return True
    if hops:
        return reach(proxy) >= hops[0].series
    return stop <= proxy <= stop.series


def _left_ahead(versions: Versions, end: Version) -> list[str]:
    ahead = {node.name: node.kubelet for node in versions.nodes if node.kubelet > end.series}
    if not ahead:
        return []
    return [
        f"The kubelet on {listed(ahead)} would still be newer than API servers on {end}. Choose "
        f"{max(ahead.values()).series} or later, or reinstall an older kubelet there."
    ]


def _left_behind(
    staying: dict[str, Version], present: Version, end: Version, workers: WorkerPolicy
) -> list[str]:
    behind = {name: kubelet for name, kubelet in staying.items() if reach(kubelet) < end.series}
    if not behind:
        return []
    oldest = min(behind.values())
    furthest = reach(oldest)
    remedy = (
        "Use --workers minimal"
        if workers == "hold"
        else "Let them be upgraded: check --selector and the pools that are set to hold"
    )
    if furthest >= present.series:
        remedy += f", or stop at {furthest}"
    return [
        f"Skew forbids holding {listed(behind)} under {end}: with a kubelet on {oldest}, the "
        f"furthest legal version is {furthest}. {remedy}."
    ]


def _stranded_proxy(proxy: Version | None, end: Version) -> list[str]:
    if proxy is None or proxy.series <= end.series <= reach(proxy):
        return []
    return [
        f"kube-proxy stays on {proxy}, which works with API servers from {proxy.series} to "
        f"{reach(proxy)}, not {end}. Upgrade it too, or choose a version in that range."
    ]
