"""The builders that planners fill: one for the whole plan, and one for each hop."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec.structs import replace

from kubehop import yamlio
from kubehop.diff.comments import with_comments
from kubehop.diff.compare import compare
from kubehop.diff.patches import exact_patch
from kubehop.diff.redact import redact_difference, redact_document
from kubehop.diff.shapes.kinds import with_embedded_comments
from kubehop.diff.unified import unified
from kubehop.errors import RefusedError
from kubehop.facts.ownership import addons_of
from kubehop.facts.versions import choices_of
from kubehop.model import layout
from kubehop.model.cluster.snapshot import BinaryAnswers, Node, Render, Rendered, Snapshot
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Check, Finding
from kubehop.model.planning.plan import Change, Diff, Hop, Reason
from kubehop.model.planning.request import Request
from kubehop.model.planning.steps import Kubeadm, Step, Write
from kubehop.model.records import Marker
from kubehop.model.value import Document, to_json
from kubehop.model.version import Version
from kubehop.plan.edits.carry import Carried, carry
from kubehop.plan.edits.find import (
    edit_id,
    list_edits,
    read_render,
    recorded_patches,
    rendered,
    track,
)
from kubehop.plan.edits.former_ids import current_ids
from kubehop.plan.edits.lost_comments import LostComments, target_of, with_lost_comments
from kubehop.plan.phases import Selection
from kubehop.plan.state import PlannedState

GATES = f"{layout.SCHEDULER} for others"
"""Among the binaries to ask, the scheduler as judge of other components' feature gates."""


@dataclass
class BinaryQueries:
    """What only the real binaries of one release can answer. The answers make a `BinaryAnswers`."""

    patches: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    """By node, the patch files that should make kubeadm write the wanted manifests."""
    flags: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By component, the `--name=value` words that kubeadm itself would not pass."""
    dry_run: Kubeadm | None = None


class PlanBuilder:
    """What all hops of one plan share: its inputs, the planned state, and what was found."""

    def __init__(self, snapshot: Snapshot, request: Request) -> None:
        self.snapshot, self.request = snapshot, request
        self.nodes = {node.name: node for node in snapshot.nodes}
        self.phases = Selection(request, choices_of(snapshot).skips)
        self.addons = addons_of(snapshot, request.addons)
        self.tracked = track(snapshot, self.addons)
        """By node and target, each document with its hand edits, as the snapshot has it."""
        if request.drop_edits:
            dropped = current_ids(request.drop_edits, list_edits(snapshot, self.tracked))
            self.request = replace(request, drop_edits=dropped)

        self.state = PlannedState(snapshot, self.tracked, self.addons["kube-proxy"])
        self.findings: list[Finding] = []
        self.queries: dict[Version, BinaryQueries] = defaultdict(BinaryQueries)
        self._rejections: dict[tuple[str, str], bool] = {}

    def is_new_rejection(self, subject: str, setting: str, waivable: bool) -> bool:
        """Record that a release rejects a setting. False if an equally strict blocker says so."""
        was_waivable = self._rejections.get((subject, setting))
        if was_waivable is None or (was_waivable and not waivable):
            self._rejections[subject, setting] = waivable
            return True
        return False

    def patches(self, node: Node) -> dict[str, str]:
        return recorded_patches(node) | self.snapshot.patches


class HopBuilder:
    """Collects the steps, diffs and notes of one hop.

    Steps must be planned in the order in which they run. Each planning function reads `state`
    as the earlier steps leave it, and records there what its own step changes.
    """

    def __init__(
        self,
        builder: PlanBuilder,
        version: Version,
        render: Render | None = None,
        why: Reason = "release",
    ) -> None:
        self.builder, self.version, self.why = builder, version, why
        self.phases, self.state = builder.phases, builder.state
        if not (render := render or builder.snapshot.renders.get(version)):
            raise RefusedError(
                f"The snapshot holds nothing that kubeadm {version} rendered. Take it again with "
                f"`kubehop snapshot {builder.request.target}`."
            )
        self.render = render
        self.answers = builder.snapshot.proofs.get(version, BinaryAnswers())
        self.steps: list[Step] = []
        self.notes: list[str] = []
        self._diffs: dict[tuple[str, bytes], tuple[Diff, list[str]]] = {}
        self._lost_comments = LostComments()
        self._carried: dict[tuple[int, Rendered], Carried] = {}
        self._changes: dict[str, tuple[Change, ...]] = {}

    def block(
        self, check: Check, subject: str, message: str, fix: str, waivable: bool = True
    ) -> None:
        finding = check.blocker(subject, message, fix, hop=self.version, waivable=waivable)
        self.builder.findings.append(finding)

    def warn(self, check: Check, subject: str, message: str, fix: str) -> None:
        self.builder.findings.append(check.warning(subject, message, fix, hop=self.version))

    def write(self, node: Node, path: str, text: str | None, mode: int = 0o600) -> Write:
        """Plan to write a file on a node, or with None to delete it. YAML keeps its comments."""
        if text and (old := self.state.text(node, path)):
            text, lost = with_comments(text, old)
            if lost:
                self._lost_comments.setdefault((target_of(path, text), lost), []).append(node.name)
        return self.state.write(node, path, text, mode)

    def mark(self, node: Node, marker: Marker) -> Write:
        """Plan to write the node's marker, which tells a later run how far this one came."""
        self.state.markers[node.name] = marker
        return self.write(node, layout.MARKER, to_json(marker).decode())

    def rendered(self, node: str, target: str) -> Rendered:
        """Return what this hop's kubeadm writes for a document."""
        if not (texts := rendered(self.render, node, target)):
            raise RefusedError(
                f"Nothing is known of how kubeadm {self.version} writes {target} {node}. Take the "
                "snapshot again, with the same options."
            )
        return texts

    def carry(self, node: str, target: str) -> Carried:
        """Carry the hand edits onto this hop's render. Conflicts become blockers."""
        tracked, texts = self.builder.tracked[node, target], self.rendered(node, target)
        if (key := (id(tracked), texts)) not in self._carried:  # Equal workers share a `tracked`.
            self._carried[key] = carry(tracked, texts, self.builder.request.drop_edits)
        for edit, rival in self._carried[key].conflicts:
            mine, theirs = redact_difference(edit), redact_difference(rival)
            self.block(
                checks.EDIT_CONFLICT,
                f"{target} on {node}" if node else target,
                f"A hand edit sets {edit.label} to {shown(mine.new)}, and kubeadm {self.version} "
                f"changes {rival.label} from {shown(theirs.old)} to {shown(theirs.new)}.",
                f"Change the edit, or discard it with --drop-edit {edit_id(target, edit)}.",
                waivable=False,
            )
        for edit in self._carried[key].over_patches:
            self.warn(
                checks.PATCH_OVERRIDDEN,
                f"{target} on {node}" if node else target,
                f"A patch sets {edit.label}, but the value in use differs. The value in use is "
                "kept.",
                f"To use the patch's value, pass --drop-edit {edit_id(target, edit)}.",
            )
        return self._carried[key]

    def take(self, node: str, target: str, carried: Carried) -> bool:
        """Make `carried` the document's next state, and show its diff. False if nothing changes."""
        old = self.state.documents[node, target]
        # Equal workers ask the same question, and comparing costs far more than spelling it out.
        if (key := repr((old, carried.wanted, carried.reasons))) not in self._changes:
            self._changes[key] = carried.changes(old, self.why)
        if changes := self._changes[key]:
            self.show(node, target, old, carried.wanted, changes)
            self.state.documents[node, target] = carried.wanted
        return bool(changes)

    def show(
        self, node: str, target: str, old: Document, new: Document, changes: Iterable[Change] = ()
    ) -> None:
        new, lost = with_embedded_comments(new, old)
        if lost:
            self._lost_comments[target, lost] = [node]
        changes = tuple(changes) or Carried(new, [], []).changes(old, self.why)
        if changes and (key := (target, to_json(changes))) not in self._diffs:
            name = f"{node}/{target}" if node else target
            text = unified(redact_document(old), redact_document(new), f"a/{name}", f"b/{name}")
            self._diffs[key] = Diff(target, (), changes, text), []
        if changes and node:
            self._diffs[key][1].append(node)

    def exact_patch(self, node: str, part: str, wanted: Document) -> dict[str, str]:
        """Make the patch file that takes kubeadm from its render to `wanted`. `~` sorts it last."""
        steps = exact_patch(read_render(part, self.rendered(node, part).patched), wanted)
        patch = {f"{part}~kubehop+json.json": json.dumps(steps)} if steps else {}
        self.builder.queries[self.version].patches[node] |= patch
        return patch

    def kubeadms_text(self, node: str, part: str, wanted: Document) -> str | None:
        """Return the text that kubeadm writes for that manifest. None until it has been asked."""
        if self.exact_patch(node, part, wanted):
            return self.answers.manifests.get(node, {}).get(part)
        return self.rendered(node, part).patched

    def manifest_text(self, node: str, part: str, wanted: Document) -> str:
        """Return kubeadm's own text, or ours if kubeadm's loses a hand edit or spells one anew.

        An edit's ID and its approval go by its spelling, so `cpu: 0.5` must not become `500m`.
        """
        if text := self.kubeadms_text(node, part, wanted):
            stock = read_render(part, self.rendered(node, part).patched)
            if _spelled_edits(stock, read_render(part, text)) == _spelled_edits(stock, wanted):
                return text
        return yamlio.dump(wanted)

    def finish(self) -> Hop:
        diffs = [replace(diff, nodes=tuple(sorted(nodes))) for diff, nodes in self._diffs.values()]
        diffs = with_lost_comments(diffs, self._lost_comments, self.why)
        return Hop(self.version, tuple(self.steps), tuple(diffs), tuple(dict.fromkeys(self.notes)))


def _spelled_edits(stock: Document, manifest: Document) -> dict[tuple[str, ...], str]:
    return {edit.path: json.dumps(edit.new, sort_keys=True) for edit in compare(stock, manifest)}


def shown(value: object) -> str:
    """Format a value as text. Keys are sorted, since approvals compare it across a rewrite."""
    if value is None:
        return "nothing"
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True, default=str)
