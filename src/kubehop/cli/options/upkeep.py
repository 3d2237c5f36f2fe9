"""The options that say what is done to each drained host, checked."""

import hashlib
import re
from typing import Literal

from kubehop.cli.options.shared import Options
from kubehop.errors import InputError
from kubehop.model.planning.request import Upkeep
from kubehop.model.version import Version
from kubehop.yamlio import read_text

_LARGEST_SCRIPT = 2**18


def script_of(options: Options) -> str:
    if options.run and options.script:
        raise InputError("--run and --script do the same. Pass one.")
    text = read_text(options.script, _LARGEST_SCRIPT) if options.script else options.run
    if text is not None and not text.strip():
        raise InputError("The command or script is empty. Check it.")
    if text and re.search("[\ud800-\udfff]", text):  # How Python keeps bytes that it cannot decode.
        raise InputError("The command is not UTF-8 text. Check the terminal's encoding.")
    return (text or "").replace("\r\n", "\n")


def upkeep_of(options: Options, script: str) -> Upkeep | None:
    if options.reboot and options.reboot_if_needed:
        raise InputError("--reboot and --reboot-if-needed contradict each other. Pass one.")
    reboot: Literal["never", "if-needed", "always"] = "always" if options.reboot else "never"
    upkeep = Upkeep(
        runtime_version(options.runtime) if options.runtime else None,
        script and hashlib.sha256(script.encode()).hexdigest()[:16],
        "if-needed" if options.reboot_if_needed else reboot,
    )
    return upkeep if upkeep.description else None


def runtime_version(text: str) -> Version:
    if not (match := re.fullmatch(r"v?(\d{1,3})\.(\d{1,3})\.(\d{1,3})", text.strip().lower())):
        raise InputError(f"{text!r} is no version of containerd. Write it whole, as in 2.1.4.")
    return Version(*map(int, match.groups()))
