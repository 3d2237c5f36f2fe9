"""What a restore will cost, and what it leaves to the operator."""

import re
from collections.abc import Iterator

from kubehop.model import layout
from kubehop.model.planning.restore import Member, Restore
from kubehop.model.version import Version
from kubehop.plan.restore.planner import kubelet_for
from kubehop.plan.restore.steps import steps_of
from kubehop.report import terminal
from kubehop.report.summary import summary_of

_KUBEADMS = (*map(layout.path_of, layout.STATIC_PODS), layout.HOME, "/var/lib/kubelet/")
_CREDENTIALS = re.compile(r"/etc/kubernetes/([\w-]+\.conf|pki/.*\.(crt|key|pub))")


def left_to_do(restore: Restore) -> list[str]:
    """List what the operator must do by hand, since kubehop cannot."""
    lines = list(_about_outsiders(restore))
    for name, state in restore.found.items():
        machine, version = state.node.machine, kubelet_for(restore.index, state)
        if not machine:
            need = f"put kubelet {version} on it" if version else "check its kubelet's version"
            lines.append(f"{name} is left out: {need}, and restart that. {state.node.unreadable}")
        elif version and (binary := machine.binaries.get("kubelet")) and binary.manager:
            command = (
                "apt-get install --allow-downgrades --allow-change-held-packages "
                f"'{binary.package}={version}-*'"
                if binary.manager == "apt"
                else f"dnf downgrade --disableexcludes=all {binary.package}-{version}"
            )
            lines.append(
                f"{name}: only the kubelet's file goes back, and its package stays listed as "
                f"newer. Afterwards, point the node's repository at v{version.series} and run: "
                f"{command}"
            )
    return lines


def _about_outsiders(restore: Restore) -> Iterator[str]:
    retired = [node.name for node in restore.retired]
    dead = [name for name in restore.without if name not in retired]
    peers = {peer for state in restore.found.values() for peer in state.peers}
    for peer in sorted(peers - {m.name for m in restore.members} - {*retired, *dead}):
        yield (
            f"The etcd member {peer!r} is not restored. If its machine runs, it goes on serving "
            "the present data. Run `kubeadm reset` there first."
        )
    if retired:
        yield (
            f"{', '.join(retired)}: the kubelet and all pods stop for good, and etcd's data is set "
            "aside. Afterwards, `kubehop nodes join` makes it a node again."
        )
    if restore.without:
        yield f"Afterwards, run `kubehop nodes remove` for {', '.join(restore.without)}."
    if dead:
        yield (
            f"{', '.join(dead)}: taken for DEAD. Take it out of your load balancer, and wipe it "
            "before it starts again. Old members that find each other would serve the old data."
        )


def consequences(restore: Restore) -> list[str]:
    """List what the operator accepts by saying yes."""
    index, names = restore.index, ", ".join(member.node for member in restore.members)
    versions = ", ".join(sorted({str(each.apiserver or each.kubelet) for each in index.nodes}))
    taken = f"{index.taken:%Y-%m-%d %H:%M:%S %Z}"
    verb = "Finish the interrupted restore of" if restore.resumed else "Restore"
    lines = [
        f"{verb} {names} to Kubernetes {versions}, as of {taken}.",
        "LOST: every change to the cluster's objects since then. Newer pods are stopped, deleted "
        "objects return, and newer nodes must register again. Volumes do not go back.",
        "Manifests, certificates, kubeconfigs and kubelet settings go back on those nodes.",
        "The API is away until all of them have restarted. Every kubelet restarts, with no drain.",
        f"etcd goes on from revision {restore.attempt.revision} or above. Its present data stays "
        f"in {old_data(restore, restore.members[0])}.",
    ]
    moves: dict[Version, list[str]] = {}
    for name, state in restore.found.items():
        if state.node.machine and (version := kubelet_for(index, state)):
            moves.setdefault(version, []).append(name)
    lines += [f"The kubelet goes to {to} on {', '.join(nodes)}." for to, nodes in moves.items()]
    lines += _file_changes(restore)
    if not index.fleet:
        lines.append("This backup lists no workers. Any that the restored API names go back too.")
    if restore.rotated:
        lines.append(
            "A CA or the endpoint has changed since the backup. The present certificates and "
            "kubeconfigs stay, and pods that have mounted an old CA restart."
        )
    if restore.expired:
        nodes = ", ".join(restore.expired)
        lines.append(f"Saved certificates have expired, so the present ones stay on {nodes}.")
    return lines + left_to_do(restore)


def restore_summary(restore: Restore) -> list[terminal.Line]:
    """Sum it up as every other plan is, just above the question."""
    members = terminal.names([member.node for member in restore.members])
    seconds = sum(step.seconds for step in steps_of(restore).left)
    return summary_of(
        restarts=[f"the whole control plane on {members}", "the kubelet on every node"],
        drains=["no node"],
        api="goes away until the control plane runs on the backup",
        time=f"{terminal.rough_time(seconds)}, and more for a large snapshot",
    )


def _file_changes(restore: Restore) -> list[str]:
    """Name the files that are not kubeadm's own, and every edit. Nodes that agree share a line."""
    nodes: dict[str, list[str]] = {}
    for name, state in restore.found.items():
        replaced = state.files.replaced if state.node.control_plane else ()
        own = [f"{path} goes back" for path in replaced if not _is_kubeadms(path)]
        for change in (*own, *state.files.notes):
            nodes.setdefault(change, []).append(name)
    lines = [f"{change} on {terminal.names(names)}." for change, names in nodes.items()]
    return [*lines, f"Each node keeps the files that are replaced in {old_files(restore)}."]


def _is_kubeadms(path: str) -> bool:
    return path.startswith(_KUBEADMS) or bool(_CREDENTIALS.fullmatch(path))


def old_files(restore: Restore) -> str:
    return f"{layout.HOME}/restore/{restore.attempt.id}"


def old_data(restore: Restore, member: Member) -> str:
    return f"{member.data_dir}/kubehop-restore-{restore.attempt.id}/old"
