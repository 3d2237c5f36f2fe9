"""Whether each host would come through its reboot, and through the move of its containerd."""

from collections.abc import Iterator, Sequence

from kubehop.facts.upkeep import containerd_version, upkeep_by_node
from kubehop.model.cluster.readiness import Readiness, RuntimeSetup
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Hop
from kubehop.model.text import listed
from kubehop.model.version import Version

_FROM_1_7 = (Version(2, 0), Version(2, 1), Version(2, 2), Version(2, 3))
"""1.7 and 2.3 are the releases with long-term support, and its makers allow that step."""


def check_upkeep(snapshot: Snapshot, hops: Sequence[Hop]) -> Iterator[Finding]:
    planned = upkeep_by_node(hops)
    for node in snapshot.nodes:
        if not (upkeep := planned.get(node.name)):
            continue
        readiness = snapshot.readiness.get(node.name, Readiness())
        for problem in readiness.lost_at_boot:
            # The command may be what mends it. The node looks again before it reboots.
            fix = "Make it last before the reboot."
            yield checks.LOST_AT_BOOT.finding(node.name, problem, fix, blocks=not upkeep.script)
        if upkeep.runtime:
            yield from _check_move(node, readiness.runtime, upkeep.runtime)


def _check_move(node: Node, setup: RuntimeSetup | None, new: Version) -> Iterator[Finding]:
    if not (old := containerd_version(node)):
        message, fix = f"It runs {node.runtime or 'no runtime'}.", "Leave it out with --selector."
        yield checks.RUNTIME_STEP.blocker(node.name, message, fix, waivable=False)
        return
    following = _FROM_1_7 if old.series == Version(1, 7) else (Version(old.major, old.minor + 1),)
    if new.series < old.series:
        message = f"The step from containerd {old} to {new} is a downgrade."
        yield checks.RUNTIME_STEP.blocker(node.name, message, f"Choose {old.series} or newer.")
    elif new.series not in (old.series, *following):
        message = f"The step from containerd {old} to {new} skips a version."
        yield checks.RUNTIME_STEP.blocker(node.name, message, f"Go to {following[-1]} first.")
    if setup:
        yield from _check_setup(node.name, setup, new, is_new_major=new.major > old.major)


def _check_setup(
    name: str, setup: RuntimeSetup, new: Version, is_new_major: bool
) -> Iterator[Finding]:
    source = f"{name}:{setup.config_path}"
    if is_new_major and setup.removed_in_2:
        message = f"containerd {new} no longer has {listed(setup.removed_in_2)}."
        yield checks.RUNTIME_CONFIG.blocker(source, message, "Take that out of the config first.")
    if is_new_major and setup.names_plugins_briefly:
        message = f"The config is of version 1, and containerd {new} would ignore its settings."
        fix = "Write it in version 2 first. `containerd config dump` prints that form."
        yield checks.RUNTIME_CONFIG.blocker(source, message, fix)
    for note in setup.deprecations:
        # Such an image or plugin is in use now. The settings above are judged by the file.
        is_gone = is_new_major and any(x in note for x in ("Schema 1", "v1alpha2"))
        yield checks.RUNTIME_CONFIG.finding(name, note, "Stop using it.", blocks=is_gone)
