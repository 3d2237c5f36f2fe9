"""Ask each host whether it would come through its upkeep."""

from collections.abc import Iterator

from kubehop.concurrently import concurrently
from kubehop.config.containerd import names_plugins_briefly, removed_in_2
from kubehop.facts.endpoints import cri_socket
from kubehop.facts.upkeep import containerd_version
from kubehop.host.runtime import Runtime, read_runtime
from kubehop.host.scripts import script
from kubehop.host.transport import last_lines
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Plan
from kubehop.model.planning.request import Upkeep
from kubehop.model.planning.steps import Roll
from kubehop.model.text import listed
from kubehop.model.version import Version
from kubehop.observe.access import Access

_FROM_1_7 = (Version(2, 0), Version(2, 1), Version(2, 2), Version(2, 3))
"""1.7 and 2.3 are the releases with long-term support, and its makers allow that step."""


async def check_upkeep(access: Access, snapshot: Snapshot, plan: Plan) -> list[Finding]:
    nodes = {node.name: node for node in snapshot.nodes}
    rolls = (step for hop in plan.hops for step in hop.all_steps if isinstance(step, Roll))
    asking = (_of_node(access, nodes[roll.node], roll.upkeep) for roll in rolls if roll.upkeep)
    return [finding for findings in await concurrently(asking) for finding in findings]


async def _of_node(access: Access, node: Node, upkeep: Upkeep) -> list[Finding]:
    host, findings = access.host(node), []
    if upkeep.reboot != "never":
        problems = (await host.run(script("boot") + "\nboot_problems")).text.splitlines()
        fix = "Make it last before the reboot."
        # The command may be what mends it. The node looks again before it reboots.
        findings += [
            checks.LOST_AT_BOOT.finding(
                node.name, last_lines(each, 1), fix, blocks=not upkeep.script
            )
            for each in problems
        ]
    if not upkeep.runtime:
        return findings
    if not (present := containerd_version(node)):
        message, fix = f"It runs {node.runtime or 'no runtime'}.", "Leave it out with --selector."
        return [*findings, checks.RUNTIME_STEP.blocker(node.name, message, fix, waivable=False)]
    runtime = await read_runtime(host, cri_socket(node))
    return [*findings, *_check_runtime(node.name, runtime, present, upkeep.runtime)]


def _check_runtime(name: str, runtime: Runtime, old: Version, new: Version) -> Iterator[Finding]:
    allowed = (old.series, Version(old.major, old.minor + 1))
    if new.series not in (*allowed, *(_FROM_1_7 if old.series == Version(1, 7) else ())):
        message = f"The step from containerd {old} to {new} is a downgrade, or skips a version."
        yield checks.RUNTIME_STEP.blocker(name, message, f"Go to {allowed[1]} first.")
    source = f"{name}:{runtime.config_path}"
    if new.major > old.major and (removed := removed_in_2(runtime.config, source)):
        message = f"containerd {new} no longer has {listed(removed)}."
        yield checks.RUNTIME_CONFIG.blocker(source, message, "Take that out of the config first.")
    if new.major > old.major and names_plugins_briefly(runtime.config, source):
        message = f"The config is of version 1, and containerd {new} would ignore its settings."
        fix = "Write it in version 2 first. `containerd config dump` prints that form."
        yield checks.RUNTIME_CONFIG.blocker(source, message, fix)
    for note in runtime.deprecations:
        # Such an image or plugin is in use now. The settings above are judged by the file.
        is_gone = new.major > old.major and any(x in note for x in ("Schema 1", "v1alpha2"))
        yield checks.RUNTIME_CONFIG.finding(name, note, "Stop using it.", blocks=is_gone)
