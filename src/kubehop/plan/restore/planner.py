"""What to bring back from a backup, and whether an earlier restore is to be finished."""

import hashlib
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import cast

from kubehop.diff.pods import container, flags, host_path
from kubehop.errors import RefusedError
from kubehop.facts.endpoints import etcd_wal_folder
from kubehop.model import layout
from kubehop.model.cluster.snapshot import parsed
from kubehop.model.layout import ETCD, STATIC_PODS
from kubehop.model.planning.restore import Attempt, Found, Member, Restore, RestorePhase, SavedFile
from kubehop.model.records import BackupIndex
from kubehop.model.version import Version

MARGIN = 10**9
"""More revisions than a cluster can have made since one was last seen."""

_STATE = re.compile(r"([0-9a-f]{12}) ([0-9a-f]{64}) ([0-9]{1,18}) (prepared|stopped|started|done)")
_IMAGE = re.compile(r"\w[\w.:/@+-]*", re.ASCII)


def member_of(node: str, files: dict[str, SavedFile]) -> Member:
    manifests = {
        part: parsed(file.data.decode(errors="replace"), f"{node}.tar.gz:{part}.yaml", "Pod")
        for part in STATIC_PODS
        if (file := files.get(layout.path_of(part)))
    }
    if lacking := [part for part in STATIC_PODS if part not in manifests and part != ETCD]:
        raise RefusedError(f"The backup has no {lacking[0]} manifest of {node}. Use another.")
    if ETCD not in manifests:
        raise RefusedError(
            f"{node} used an external etcd, which kubehop never changes. Stop every API server, "
            "restore etcd.db on each member with `etcdutl snapshot restore --bump-revision "
            f"{MARGIN} --mark-compacted`, unpack each NODE.tar.gz at / on its node, and restart "
            "the kubelets on the versions in backup.json."
        )
    own = flags(manifests[ETCD], ETCD)
    name, urls = own.get("--name", ""), own.get("--initial-advertise-peer-urls", "")
    data = host_path(manifests[ETCD], ETCD, own.get("--data-dir", "")) or ""
    plain = all(text and text.isprintable() for text in (name, urls, data))
    wal = (etcd_wal_folder(manifests[ETCD]) or "") if own.get("--wal-dir") else f"{data}/member/wal"
    if not plain or not all(each.startswith("/") and each.isprintable() for each in (data, wal)):
        raise RefusedError(
            f"The saved etcd manifest of {node} must have --name, --initial-advertise-peer-urls, "
            "and its --data-dir and --wal-dir on the host. Restore this cluster by hand."
        )
    return Member(
        node, files, manifests, name, urls, data, "" if wal == f"{data}/member/wal" else wal
    )


def read_state(line: str) -> tuple[Attempt | None, RestorePhase | None]:
    if not (match := _STATE.fullmatch(line)):
        return None, None
    return Attempt(match[1], match[2], int(match[3])), cast("RestorePhase", match[4])


def unfinished(
    nodes: Sequence[Found], digest: str, without: Collection[str] = ()
) -> Attempt | None:
    """Return the restore of that snapshot that stopped something and did not end, if any.

    It counts only if it is still the last restore on every node.
    """
    attempt, *others = {each.attempt for each in nodes}
    if others or not attempt or attempt.digest != digest:
        return None
    if without and not attempt.id.endswith(mark_of(without)):  # Its etcd has other members.
        return None
    return None if {each.stage for each in nodes} in ({"prepared"}, {"done"}) else attempt


def mark_of(without: Collection[str]) -> str:
    """Return the end of the ID of a restore that gives up these nodes."""
    return hashlib.sha256(" ".join(sorted(without)).encode()).hexdigest()[:4]


def next_revision(index: BackupIndex, nodes: Iterable[Found]) -> int:
    """Choose an etcd revision above any that a client has seen, earlier restores included."""
    revisions = [max(each.revision, each.attempt.revision if each.attempt else 0) for each in nodes]
    return max([index.revision, *revisions]) + MARGIN


def tool_arguments(restore: Restore, member: Member) -> list[str]:
    """Return the arguments of `snapshot restore` for one member.

    The new token keeps any old member that is still alive out of the restored cluster.
    """
    peers = [f"{m.name}={url}" for m in restore.members for url in m.peer_urls.split(",")]
    return [
        f"--name={member.name}",
        f"--initial-advertise-peer-urls={member.peer_urls}",
        f"--initial-cluster={','.join(peers)}",
        f"--initial-cluster-token=kubehop-{restore.attempt.id}",
        f"--bump-revision={restore.attempt.revision - restore.index.revision}",
        "--mark-compacted",
    ]


def images_of(member: Member) -> list[str]:
    """List a member's images, etcd's first, by the full names under which containerd keeps them."""
    names = []
    for part in STATIC_PODS:
        image = str(container(member.manifests[part], part).get("image") or "")
        if not _IMAGE.fullmatch(image):
            raise RefusedError(f"{member.node}: {image!r} is no image. Use another backup.")
        name, at, digest = image.partition("@")
        host, slash, _ = name.partition("/")
        if not slash or not (set(host) & set(".:") or host == "localhost"):
            name = f"docker.io/{'' if slash else 'library/'}{name}"
        names.append((re.sub(r":[^/]*$", "", name) if at else name) + at + digest)
    return names


def kubelet_for(index: BackupIndex, present: Found) -> Version | None:
    """Choose the kubelet version to put back. None if the node may keep the one it has."""
    name = present.node.name
    if saved := next((each.kubelet for each in index.nodes if each.name == name), None):
        return saved if saved != present.kubelet else None
    ceiling = min(each.apiserver or each.kubelet for each in index.nodes)
    then = next((each.kubelet for each in index.fleet if each.name == name), ceiling)
    now = present.kubelet or present.node.kubelet
    if now <= ceiling or (now == then and now.series == ceiling.series):
        return None
    return then if then.series <= ceiling.series else ceiling


def beyond(approved: Restore, fresh: Restore) -> Iterator[str]:
    """Say what a second look at the cluster shows that the operator has not approved."""
    for name, now in fresh.found.items():
        if not (then := approved.found.get(name)):
            yield f"{name} has joined."
        elif (now.attempt, now.stage) != (then.attempt, then.stage):
            yield f"{name}: another restore has run there."
        elif bool(now.node.machine) != bool(then.node.machine):
            yield now.node.unreadable or f"{name} can be reached now."
        elif now.kubelet != then.kubelet:
            yield f"{name}: its kubelet is now {now.kubelet}."
        else:
            paths = (path for path in now.files.replaced if path not in then.files.replaced)
            yield from (f"{name}: {path} has changed, and would be replaced." for path in paths)
            notes = (note for note in now.files.notes if note not in then.files.notes)
            yield from (f"{name}: {note}." for note in notes)
    for node in fresh.retired:
        if all(each.name != node.name for each in approved.retired):
            yield f"{node.name} would be stopped for good."
    known = {peer for state in approved.found.values() for peer in state.peers}
    peers = {peer for state in fresh.found.values() for peer in state.peers}
    for peer in sorted(peers - known - {member.name for member in fresh.members}):
        yield f"The etcd member {peer!r} has joined."
