"""Checks of the runtime, cgroups, kernel and SELinux under each kubelet that is upgraded."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from kubehop.diff.kubelet_overrides import gate_of, with_drop_ins
from kubehop.facts.upkeep import leading_version
from kubehop.model.cluster.snapshot import Node, Snapshot, parsed
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Hop
from kubehop.model.planning.steps import Roll, Swap
from kubehop.model.text import listed
from kubehop.model.version import Version
from kubehop.releases.catalog import release


def check_platforms(snapshot: Snapshot, hops: Sequence[Hop]) -> Iterator[Finding]:
    """Report each problem once for a node, at the first hop where it matters."""
    nodes = {node.name: node for node in snapshot.nodes}
    for roll in (step for hop in hops for step in hop.all_steps if isinstance(step, Roll)):
        if roll.upkeep and roll.upkeep.runtime:  # It moves before the node's first new kubelet.
            runtime = f"containerd://{roll.upkeep.runtime}"
            nodes[roll.node] = replace(nodes[roll.node], runtime=runtime)
    hosts = snapshot.surroundings.hosts if snapshot.surroundings else {}
    configs = {name: node.text(node.kubelet_config_path) for name, node in nodes.items()}
    first: dict[tuple[str, str], Finding] = {}
    last: dict[str, Version] = {}
    relabelling: dict[str, Version] = {}
    for step in (step for hop in hops for step in hop.all_steps if isinstance(step, Swap)):
        node, version = nodes[step.node], step.kubelet
        for write in step.writes:
            if write.path == node.kubelet_config_path:
                configs[node.name] = write.text
        if not version or version.series == node.kubelet.series:
            continue
        findings = [*_runtime(node, version), *_kernel(node, version)]
        if node.name in hosts and hosts[node.name].cgroup == 1:
            findings += _cgroup_v1(node, version, configs[node.name])
        if node.name in hosts and hosts[node.name].selinux and _starts_mounting(node, version):
            relabelling.setdefault(node.name, version)
        last[node.name] = version
        for each in findings:
            earlier = first.setdefault((node.name, each.check), each)
            if (earlier.severity, each.severity) == ("warning", "blocker"):
                first[node.name, each.check] = each
    yield from first.values()
    advised = {n: v for n, v in last.items() if (n, checks.CONTAINER_RUNTIME.name) not in first}
    yield from _unrecommended_runtimes(nodes, advised)
    if relabelling:
        yield _selinux_mount(relabelling)


def _runtime(node: Node, version: Version) -> Iterator[Finding]:
    name, _, number = node.runtime.partition("://")
    floor, present = release(version).min_runtimes.get(name), leading_version(number)
    if name == "docker" and not release(version).dockershim and _uses_dockershim(node):
        message = f"The node uses dockershim, which the kubelet of {version.series} no longer has."
        fix = "Move the node to containerd, CRI-O or cri-dockerd first."
        yield checks.CONTAINER_RUNTIME.blocker(node.name, message, fix, hop=version)
    elif floor and present and _below(present, floor):
        message = f"The kubelet of {version.series} cannot talk to {name} {present}."
        fix = f"Upgrade {name} to {floor} or later first.{_by_kubehop(name, present, version)}"
        yield checks.CONTAINER_RUNTIME.blocker(node.name, message, fix, hop=version)
    elif floor and not present:
        message = f"The node reports no version of {name}, and {version.series} needs {floor}."
        fix = f"Check that {name} runs, at {floor} or later."
        yield checks.CONTAINER_RUNTIME.warning(node.name, message, fix, hop=version)


def _unrecommended_runtimes(
    nodes: Mapping[str, Node], kubelets: Mapping[str, Version]
) -> Iterator[Finding]:
    """Warn once of each runtime that its makers do not recommend for the kubelet it ends with."""
    groups = defaultdict(list)
    for node, version in kubelets.items():
        name, _, number = nodes[node].runtime.partition("://")
        if present := leading_version(number):
            groups[name, present, version].append(node)
    for (name, present, version), names in groups.items():
        floors = release(version).recommended_runtimes.get(name, ())
        if not floors or present >= max(floors):
            continue
        if not any(present.series == floor.series and present >= floor for floor in floors):
            yield checks.CONTAINER_RUNTIME.warning(
                f"{name} {present}",
                f"Its makers do not recommend this version for Kubernetes {version.series}. It "
                f"runs on {listed(names)}.",
                f"Upgrade {name} to {' or '.join(map(str, floors))}, or a later patch of that."
                f"{_by_kubehop(name, present, version)}",
                hop=version,
            )


def _by_kubehop(runtime: str, present: Version, kubelet: Version) -> str:
    """Name the smallest step up that reaches a recommended version."""
    if runtime != "containerd":
        return ""
    known = release(kubelet)
    floors = known.recommended_runtimes.get(runtime) or [known.min_runtimes[runtime]]
    wanted = min((floor for floor in floors if _below(present, floor)), default=max(floors))
    exact = Version(wanted.major, wanted.minor, wanted.patch or 0)
    return f" Run `kubehop nodes runtime {exact}`, or add --runtime {exact} to this upgrade."


def _starts_mounting(node: Node, version: Version) -> bool:
    """Whether that kubelet is the node's first to label volumes by a mount option."""
    if not release(version).selinux_mount or release(node.kubelet).selinux_mount:
        return False
    return gate_of(node, "SELinuxMount") is None


def _selinux_mount(kubelets: Mapping[str, Version]) -> Finding:
    version = min(kubelets.values())
    return checks.SELINUX_MOUNT.warning(
        "SELinux",
        f"SELinux is on in {listed(kubelets)}. The kubelet of {version.series} mounts a volume "
        "with one label, if its driver can. Pods on one node can then no longer share it if their "
        "labels differ, or if only some are privileged.",
        "Find such pods first: add selinux-warning-controller to the controller-manager's "
        "--controllers, and read its events. Give them `seLinuxChangePolicy: Recursive` in their "
        "securityContext.",
        hop=version,
    )


def _uses_dockershim(node: Node) -> bool:
    """Whether the kubelet drives Docker itself. With cri-dockerd it reports Docker too."""
    return release(node.kubelet).dockershim and node.kubelet_flag("--container-runtime") != "remote"


def _kernel(node: Node, version: Version) -> Iterator[Finding]:
    """Warn of an old kernel. Vendors backport, so blocking is left to kubeadm's dry run."""
    floor, present = release(version).min_kernel, leading_version(node.kernel)
    if present and _below(present, floor):
        message = (
            f"The node's kernel is {present.series}, and kubeadm {version.series} asks for {floor}."
        )
        fix = (
            "Upgrade the kernel. If your vendor supports it, kubeadm may need --waive "
            "SystemVerification."
        )
        yield checks.OLD_KERNEL.warning(node.name, message, fix, hop=version)


def _cgroup_v1(node: Node, version: Version, config: str | None) -> Iterator[Finding]:
    support = release(version).cgroup_v1
    source = f"{node.name}:{node.kubelet_config_path}"
    settings = with_drop_ins(node, parsed(config, source, "KubeletConfiguration") if config else {})
    flag = node.kubelet_flag("--fail-cgroupv1")
    allowed = settings.get("failCgroupV1") is False or flag.lower() in ("false", "f", "0")
    fix = _to_cgroup_v2(node)
    if support == "refused" and not allowed:
        yield checks.CGROUP_V1.blocker(
            node.name,
            f"The node runs cgroup v1, on which the kubelet of {version.series} does not start.",
            f"{fix} To stay on cgroup v1, set the kubelet's failCgroupV1 to false and waive "
            "SystemVerification.",
            hop=version,
        )
    elif support != "supported":
        message = "The node runs cgroup v1, which Kubernetes is phasing out."
        yield checks.CGROUP_V1.warning(node.name, message, fix, hop=version)


def _to_cgroup_v2(node: Node) -> str:
    """Give the command for the node's family of distributions, as its kernel's name tells it."""
    option = "systemd.unified_cgroup_hierarchy=1"
    command = (
        f'echo GRUB_CMDLINE_LINUX_DEFAULT=\\"\\$GRUB_CMDLINE_LINUX_DEFAULT {option}\\" '
        ">/etc/default/grub.d/99-cgroup-v2.cfg && update-grub"
    )
    if re.search(r"\.(el|fc|amzn)\d", node.kernel):
        command = f"grubby --update-kernel=ALL --args={option}"
    roll = f"kubehop nodes roll --reboot --run '{command}'"
    return f"Boot the node with {option}: `{roll}`. Choose nodes with --selector."


def _below(present: Version, floor: Version) -> bool:
    return (present.series if floor.patch is None else present) < floor
