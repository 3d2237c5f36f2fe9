"""The diff of the comments that a rewrite cannot keep, because their line goes."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import PurePosixPath

from kubehop import yamlio
from kubehop.diff.comments import Comment, line_name
from kubehop.diff.redact import redact_comment
from kubehop.model.layout import KUBELET, STATIC_PODS
from kubehop.model.planning.plan import Change, Diff, Reason
from kubehop.plan.edits.find import CLUSTER

LostComments = dict[tuple[str, tuple[Comment, ...]], list[str]]
"""By target and comments, the nodes that lose them, or CLUSTER for a ConfigMap."""


@lru_cache(maxsize=512)
def target_of(path: str, text: str) -> str:
    """Return what the plan's diff calls that file."""
    if yamlio.load_all(text, path)[0].get("kind") == "KubeletConfiguration":
        return KUBELET
    name = PurePosixPath(path).stem
    return name if name in STATIC_PODS else path


def with_lost_comments(diffs: Sequence[Diff], lost: LostComments, why: Reason) -> list[Diff]:
    """Add a diff for each loss, after the other changes to its file."""
    if not lost:
        return list(diffs)
    position = {
        (diff.target, node): at
        for at, diff in enumerate(diffs)
        for node in diff.nodes or (CLUSTER,)
    }
    placed = list(enumerate(diffs))
    for (target, comments), nodes in lost.items():
        at = position.get((target, nodes[0]), len(diffs))
        changes = diffs[at].changes if at < len(diffs) else ()
        reasons = {change.path[-1]: change.reason for change in changes}
        placed.append((at, _diff(target, sorted(nodes), comments, reasons, why)))
    return [diff for _, diff in sorted(placed, key=lambda pair: pair[0])]


def _diff(
    target: str,
    nodes: Sequence[str],
    comments: Sequence[Comment],
    reasons: Mapping[str, Reason],
    why: Reason,
) -> Diff:
    """Return the diff of one file's lost comments.

    A comment goes for the same reason as its line. `reasons` has those, by the line's name.
    """
    nodes = [node for node in nodes if node != CLUSTER]
    file = "/".join([*nodes[:1], target])
    changes, unified = [], [f"--- a/{file}", f"+++ b/{file}"]
    for comment in comments:
        name, text = line_name(comment.place), redact_comment(comment.text)
        reason = next((reasons[key] for key in comment.place if key in reasons), why)
        changes.append(Change(("#", name), f"comment at {name}", text, None, reason))
        unified += [f"@@ {name} @@", f"-{text}"]
    return Diff(target, tuple(nodes), tuple(changes), "".join(f"{line}\n" for line in unified))
