"""Read one host's cgroup version, clock, disks and sockets, and resolve names there."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Collection, Mapping

from kubehop.errors import RefusedError
from kubehop.host.scripts import script
from kubehop.host.transport import Host, last_lines
from kubehop.model.cluster.environment import Disk, DiskUse, HostFacts


async def read_facts(
    host: Host,
    folders: Mapping[DiskUse, str],
    sockets: Collection[str],
    names: Collection[str],
    modules: Collection[str] = (),
) -> tuple[HostFacts, dict[str, set[str]]]:
    """Return the host's facts, and the addresses that it resolves each name to."""
    questions = [
        *folders.items(),
        *(("socket", path) for path in sockets),
        *(("name", name) for name in names),
        *(("module", name) for name in modules),
    ]
    words = (f"{kind}={value}" for kind, value in questions)
    answers: dict[str, list[tuple[int, str]]] = defaultdict(list)
    addresses: dict[str, set[str]] = defaultdict(set)
    try:
        result, clock = await asyncio.gather(host.run(script("facts"), *words), _clock(host))
        for line in result.text.splitlines():
            kind, position, *rest = line.split(" ", 2)
            answers[kind].append((int(position), "".join(rest)))
        for index, address in answers["address"]:
            addresses[questions[index][1]].add(last_lines(address, 1))
        facts = HostFacts(
            cgroup=2 if answers["cgroup"][0][1] == "2" else 1,
            selinux=bool(answers["selinux"]),
            clock=clock,
            disks=_disks({list(folders)[index]: answer for index, answer in answers["disk"]}),
            leftovers=int(answers["leftovers"][0][1] or 0),
            dead_sockets=tuple(questions[index][1] for index, _ in answers["dead"]),
            missing_modules=tuple(questions[index][1] for index, _ in answers["absent"]),
        )
    except (ValueError, IndexError):
        raise RefusedError(
            f"{host.name}: kubehop cannot read its output. Install GNU coreutils there."
        ) from None
    return facts, addresses


async def _clock(host: Host) -> tuple[float, float]:
    """Return the least and most seconds by which the host's clock is ahead.

    With two bounds, a slow connection is never taken for a wrong clock.
    """
    before = time.time()
    theirs = int((await host.run("date +%s%N")).text) / 1e9
    return round(theirs - time.time(), 3), round(theirs - before, 3)


def _disks(answers: Mapping[DiskUse, str]) -> tuple[Disk, ...]:
    disks: dict[str, Disk] = {}
    for use, answer in answers.items():
        block, *counts, device, mount = answer.split(" ", 5)
        size, free, available = (int(block) * int(count) for count in counts)
        uses = (*disks[device].uses, use) if device in disks else (use,)
        if size:  # Some file systems keep no count.
            disks[device] = Disk(last_lines(mount, 1), uses, size, free, available)
    return tuple(disks.values())
