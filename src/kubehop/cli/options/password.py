"""Where sudo's password comes from. It is no option, since every user can read a command line."""

import getpass
import os
import sys
from functools import cache

from kubehop.errors import InputError

VARIABLE = "KUBEHOP_SUDO_PASSWORD"


@cache
def sudo_password(ask: bool) -> str | None:
    """Return the password from the environment, or ask for it once.

    The variable is removed, so that no hook, plugin or ProxyCommand inherits it.
    """
    if (given := os.environ.pop(VARIABLE, None)) or not ask:
        return given
    if not sys.stdin or not sys.stdin.isatty():
        raise InputError(f"There is no terminal to ask for sudo's password on. Set {VARIABLE}.")
    try:
        return getpass.getpass("Password for sudo on the nodes: ")
    except EOFError:
        raise InputError(f"No password was typed. Type it, or set {VARIABLE}.") from None
