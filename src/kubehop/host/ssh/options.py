"""ssh_config options that an inventory or the command line gives for a host."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

Options = Mapping[str, list[str]]
"""Values by lower-case keyword, each as in `ssh -o KEYWORD=VALUE`. They override the file's."""

BASTION_KEY = "bastion key"
"""An inventory's own option: one more key file to offer to the jump host."""

PROXIES = ("proxyjump", "proxycommand")

_ONE_WORD = (
    *("certificatefile", "identityagent", "identityfile", "pkcs11provider", "revokedhostkeys"),
    *("securitykeyprovider", "user"),
)


def is_port(text: str) -> bool:
    return bool(re.fullmatch("[0-9]{1,5}", text)) and 0 < int(text) < 2**16


def home_path(text: str) -> Path:
    # Path.expanduser raises for an unknown user; such a file is merely missing.
    return Path(os.path.expanduser(text))  # noqa: PTH111


def as_lines(options: Options) -> list[str]:
    """Spell the options as lines of ssh_config, which is also what `ssh -o` takes."""
    return [
        f'{keyword}="{value}"' if keyword in _ONE_WORD and " " in value else f"{keyword}={value}"
        for keyword, values in options.items()
        for value in values
        if keyword != BASTION_KEY
    ]


def as_arguments(options: Options) -> list[str]:
    return [f"-o{line}" for line in as_lines(options)]
