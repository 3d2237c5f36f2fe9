"""ssh_config options that an inventory or the command line gives for a host."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

Options = Mapping[str, list[str]]
"""Values by lower-case keyword, each as in `ssh -o KEYWORD=VALUE`. They override the file's."""

BASTION_KEY = "bastion key"
"""An inventory's own option: one more key file to offer to the jump host."""


def is_port(text: str) -> bool:
    return bool(re.fullmatch("[0-9]{1,5}", text)) and 0 < int(text) < 2**16


def home_path(text: str) -> Path:
    # Path.expanduser raises for an unknown user; such a file is merely missing.
    return Path(os.path.expanduser(text))  # noqa: PTH111
