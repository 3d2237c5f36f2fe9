"""Scripts that run on a node detached from SSH, and again at boot until they end."""

import asyncio
import secrets
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from kubehop.errors import RefusedError, UnreachableError
from kubehop.host.scripts import pack, script
from kubehop.host.transport import CommandError, Host, last_lines
from kubehop.model import layout
from kubehop.model.planning.steps import Install, Send, Write

RECONNECT_SECONDS = 600
_BUSY = 75

Inputs = dict[str, str | bytes]


class Outcome(NamedTuple):
    end: str
    """The script's last word, such as `new` or `old`."""
    report: str


async def run_job(
    host: Host,
    title: str,
    scripts: Sequence[str],
    inputs: Inputs,
    say: Callable[[str], None],
    patience: float | None = None,
) -> Outcome:
    """Start a job and wait for its end, reconnecting if needed. `say` gets each journal line."""
    ident = secrets.token_hex(8)
    packed = pack({"title": title, "run.sh": script("journal", *scripts), **inputs})
    for tries_left in (2, 1, 0):
        try:
            result = await host.run(script("job"), "start", ident, stdin=packed, check=False)
            break
        except UnreachableError:
            if not tries_left:
                raise
    if result.status == _BUSY:
        raise RefusedError(
            f"{host.name} is busy with another run's job ({last_lines(result.text, 1)}). "
            "Wait for that run, or run this command again to join it."
        )
    if result.status:
        raise CommandError(host.name, result)
    return await follow_job(host, say, ident, patience)


async def retry_job(host: Host) -> bool:
    """Start a swap that ended `stuck` again. Returns whether the node now has a job to follow."""
    return not (await host.run(script("stuck", "job"), "retry", check=False)).status


async def follow_job(
    host: Host, say: Callable[[str], None], ident: str = "", patience: float | None = None
) -> Outcome:
    """Wait for the job with that ID, or for any. `patience` is for a node that does not answer."""
    clock = asyncio.get_running_loop().time
    last_heard, lines_reported = clock(), 0
    while True:
        output = b""
        try:
            async for chunk in host.stream(script("job"), "follow", ident):
                output += chunk
                last_heard = clock()
                journal, _ = _split(output)
                for line in journal[lines_reported:]:
                    say(last_lines(line, 1))
                lines_reported = max(lines_reported, len(journal))
        except UnreachableError:
            if clock() - last_heard > (patience or RECONNECT_SECONDS):
                raise
            say("reconnecting")
            await asyncio.sleep(2)
        else:
            return _split(output)[1]


def file_inputs(
    writes: Iterable[Write], installs: Iterable[Install] = (), sends: Iterable[Send] = ()
) -> Inputs:
    """Build the `files/` entries of journal.sh. A manifest's entry is named for its static pod."""
    names = {layout.path_of(part): part for part in layout.STATIC_PODS}
    inputs: Inputs = {}
    for number, write in enumerate(writes):
        entry = f"files/{names.get(write.path, number)}"
        inputs |= {f"{entry}.path": write.path, f"{entry}.mode": f"{write.mode:o}"}
        if write.text is not None:
            inputs[f"{entry}.new"] = write.text
        if write.expected:
            inputs[f"{entry}.expected"] = write.expected
    for number, install in enumerate(installs):
        entry = f"files/binary{number}"
        inputs |= {f"{entry}.path": install.path, f"{entry}.link": install.source}
        inputs[f"{entry}.mode"] = "755"
    for number, send in enumerate(sends):
        entry = f"files/sent{number}"
        inputs |= {f"{entry}.path": send.path, f"{entry}.mode": "600", f"{entry}.keep": ""}
        if send.text is not None:
            inputs[f"{entry}.new"] = send.text
        elif send.digest != "absent":
            inputs[f"{entry}.link"] = f"{layout.KEPT}/{send.digest}"
    return inputs


def _split(output: bytes) -> tuple[list[str], Outcome]:
    """Split a job's output into the journal's whole lines so far, and the outcome."""
    lines = output.decode(errors="replace").split("\n")
    for at, line in enumerate(lines[:-1]):
        if line.startswith("end "):
            return lines[:at], Outcome(line.removeprefix("end "), "\n".join(lines[at + 1 :]))
    return lines[:-1], Outcome("", "")


def one_per_line(words: Iterable[str]) -> str:
    """Return a job's input that its script reads line by line."""
    return "".join(f"{word}\n" for word in words)
