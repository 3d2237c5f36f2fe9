"""A node's containerd: how it was installed, and how it is set up."""

from contextlib import suppress
from typing import NamedTuple

import msgspec

from kubehop.host.scripts import script, unpack
from kubehop.host.transport import Host, last_lines

SCRIPTS = ("images", "containerd")


class _Deprecation(msgspec.Struct):
    message: str = ""


class Runtime(NamedTuple):
    program: str
    manager: str
    """`apt` or `dnf`. Empty if no package owns it."""
    package: str
    config_path: str
    config: str
    pause: str
    deprecations: tuple[str, ...]
    """What it has seen in use since it started."""


async def read_runtime(host: Host, socket: str) -> Runtime:
    result = await host.run(script(*SCRIPTS, "runtime"), "look", socket.removeprefix("unix://"))
    said = unpack(result.stdout)
    manager, _, package = said["owner"].strip().partition(" ")
    settings = (line.partition("=") for line in said["settings"].splitlines())
    notes: list[_Deprecation] | None = None
    with suppress(msgspec.DecodeError):  # Before 1.6.27 and 1.7.12, it cannot be asked.
        notes = msgspec.json.decode(said["deprecations"], type=list[_Deprecation] | None)
    return Runtime(
        said["program"].strip(),
        manager,
        package,
        said["path"].strip(),
        said["config"],
        next((value for key, _, value in settings if key == "sandbox"), ""),
        tuple(last_lines(each.message, 1) for each in notes or ()),
    )
