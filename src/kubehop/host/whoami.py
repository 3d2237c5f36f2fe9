"""Who runs kubehop."""

import getpass
import os
import socket


def local_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container may run as a user with no name.
        return str(os.getuid())


def operator() -> str:
    return f"{local_user()}@{socket.gethostname()}"
