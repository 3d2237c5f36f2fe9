"""Ask the real binaries whether they accept what a draft plan would give them."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Collection

from kubehop.checks.settings.retired import GATES_FLAG, entries
from kubehop.concurrently import concurrently
from kubehop.errors import RefusedError
from kubehop.facts.versions import manifest_version, running
from kubehop.host.transport import last_lines
from kubehop.kubeadm.upgrade import dry_run
from kubehop.model.cluster.snapshot import BinaryAnswers, Objection, Snapshot
from kubehop.model.layout import ETCD
from kubehop.model.version import Version
from kubehop.observe.access import Access
from kubehop.observe.renders import Renderer
from kubehop.plan.builder import BinaryQueries
from kubehop.plan.edits.find import recorded_patches

# With --version a component checks its flags and exits. The flags may come from another node, so it
# runs as nobody and with no network. That user cannot reach the binary by its path.
_TRY_FLAGS = """
exec 3<"$1"; shift
exec env -i PATH="$PATH" timeout 30 unshare --net chroot --userspec=65534:65534 / \\
  /proc/self/fd/3 "$@" --version </dev/null >/dev/null
"""
_COMPLAINT = re.compile(r"^Error|^flag provided|^invalid|err=")
_DEPENDS = "depends on features that are disabled"
_LOGGED = re.compile(r'err="(.*)"$')


async def ask_binaries(
    access: Access,
    snapshot: Snapshot,
    version: Version,
    questions: BinaryQueries,
    *,
    exact: bool,
    renderer: Renderer | None = None,
) -> BinaryAnswers:
    """Try the plan's flags on the binaries of that version.

    With `exact`, also render its manifests and do kubeadm's dry run. That works only for the next
    hop.
    """
    renderer = renderer or Renderer(access, snapshot, version)
    nodes = {node.name: node for node in snapshot.control_planes}
    rejected: dict[str, dict[str, str]] = {}
    unasked: dict[str, str] = {}
    manifests: dict[str, dict[str, str]] = {}

    async def try_flags(binary: str, words: Collection[str]) -> None:
        try:
            rejected[binary] = await _rejected(access, snapshot, version, binary.split()[0], words)
        except RefusedError as error:
            unasked[binary] = str(error).partition(". ")[0]

    async def render(name: str) -> None:
        patches = recorded_patches(nodes[name]) | snapshot.patches | questions.patches[name]
        manifests[name] = await renderer.manifests(nodes[name], patches)

    async def hear_kubeadm() -> tuple[Objection, ...]:
        if not exact or not (step := questions.dry_run):
            return ()
        node = nodes[step.node]
        return await dry_run(access.host(node), await renderer.kubeadm(node), step)

    jobs = [try_flags(binary, words) for binary, words in questions.flags.items() if words]
    jobs += [render(name) for name, patches in questions.patches.items() if patches and exact]
    objections, _ = await asyncio.gather(hear_kubeadm(), concurrently(jobs))
    return BinaryAnswers(manifests, rejected, unasked, objections)


async def _rejected(
    access: Access, snapshot: Snapshot, version: Version, binary: str, words: Collection[str]
) -> dict[str, str]:
    """Return the binary's error for each flag that it rejects."""
    node = snapshot.control_planes[0]
    host = access.host(node)
    process = node.machine.processes.get(binary) if node.machine else None
    present = running(node).kubelet if binary == "kubelet" else manifest_version(node, binary)
    if process and (present == version or binary == ETCD):
        path = f"/proc/{process.pid}/exe"
    else:
        path = await access.cache.find(host, node, version, binary)

    async def complaint(*tried: str) -> str:
        result = await host.run(_TRY_FLAGS, path, *tried, check=False)
        lines = result.stderr.splitlines()
        reason = last_lines(next(filter(_COMPLAINT.search, lines), result.stderr), 1)
        if logged := _LOGGED.search(reason):
            reason = logged[1]
        return f"{reason.removeprefix('Error: ').rstrip('.')}." if result.status else ""

    words = sorted(word for word in words if not word.startswith(("--version", "--help")))
    # The last value of a gate wins, and may hide the one that another node has.
    contested = sum(word.startswith(GATES_FLAG) for word in words) > 1
    together = await complaint(*words)
    if not (together or (contested and await complaint(*reversed(words)))):
        return {}
    if broken := await complaint():
        raise RefusedError(f"it does not run on {node.name} ({broken})")
    errors = {}
    for word in words:
        if not (text := await complaint(word)):
            continue
        name, _, value = word.partition("=")
        errors[name] = text
        if name == GATES_FLAG:
            errors |= await bad_gates(complaint, value)
    if together and not errors:  # Some flags are wrong only together.
        return {words[0].partition("=")[0]: together}
    return errors


async def bad_gates(complaint: Callable[[str], Awaitable[str]], value: str) -> dict[str, str]:
    """Return the error for each gate to blame in a rejected `--feature-gates`, by its own flag.

    A binary names only the first bad gate, so each is tried alone. One that then only lacks
    another gate is tried again in the company of the good ones.
    """
    gates = entries([value])

    def flag(*names: str) -> str:
        return f"{GATES_FLAG}={','.join(f'{name}={gates[name]}' for name in names)}"

    alone = {name: await complaint(flag(name)) for name in gates}
    errors = {name: text for name, text in alone.items() if text and _DEPENDS not in text}
    if dependent := [name for name, text in alone.items() if _DEPENDS in text]:
        text = await complaint(flag(*(name for name in gates if name not in errors)))
        errors |= {name: text for name in dependent if name in re.findall(r"\w+", text)}
    return {flag(name): text for name, text in errors.items()}
