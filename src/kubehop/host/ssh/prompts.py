"""Let ssh ask for a second factor, a PIN or a passphrase, though it has no terminal of its own."""

import os
from contextlib import suppress
from pathlib import Path

_ASKPASS = Path(__file__).with_name("askpass.sh")


def settings(folder: Path) -> tuple[tuple[str, ...], dict[str, str]]:
    """Return ssh's options and environment. With nobody to ask, it asks nothing."""
    environment = dict(os.environ)
    if terminal := _terminal():
        environment |= {"KUBEHOP_TERMINAL": terminal, "KUBEHOP_ASKING": str(folder / "asking")}
        if environment.get("SSH_ASKPASS_REQUIRE") not in ("prefer", "force"):
            environment |= {"SSH_ASKPASS": str(_ASKPASS), "SSH_ASKPASS_REQUIRE": "force"}
            environment.setdefault("DISPLAY", ":none")  # Before 8.4, ssh asks only if it is set.
    if not environment.get("SSH_ASKPASS"):
        return ("-oBatchMode=yes",), environment
    return ("-oNumberOfPasswordPrompts=1",), environment


def _terminal() -> str | None:
    """Name the terminal in whose foreground kubehop runs."""
    for descriptor in (0, 2):
        with suppress(OSError):
            name = os.ttyname(descriptor)
            # After `su`, it is still the first user's, and cannot be opened by its name.
            if os.tcgetpgrp(descriptor) == os.getpgrp() and os.access(name, os.R_OK | os.W_OK):
                return name
    return None
