"""The file of `--write-kubeconfig`."""

import os
from pathlib import Path

from kubehop import yamlio
from kubehop.errors import InputError
from kubehop.files.saved import write_whole
from kubehop.goals.certs.admin_login import HEADING, admin_kubeconfig
from kubehop.kube.connection.kubeconfig import default_files
from kubehop.observe.access import Access


async def write_kubeconfig_to(path: Path, access: Access) -> None:
    write_whole(path, (await admin_kubeconfig(access)).encode())


def require_free(path: Path, in_use: Path | None, *, may_log_in: bool = False) -> None:
    """Refuse the operator's own kubeconfig, and any other file but one from an earlier run.

    With `may_log_in`, the file of an earlier run may be the kubeconfig of this one.
    """
    real = Path(os.path.realpath(path))
    is_own = str(real) in map(os.path.realpath, (*default_files(), *filter(None, [in_use])))
    if is_own and not (may_log_in and _is_from_a_run(path)):
        raise InputError(f"kubehop never writes your own kubeconfig, {path}. Name a new file.")
    if not os.access(f"{real.parent}/.", os.W_OK):
        raise InputError(f"{real.parent} is no folder that can be written. Name another file.")
    if _exists(path) and not _is_from_a_run(path):
        raise InputError(f"{path} exists already. Name a new file for --write-kubeconfig.")


def _exists(path: Path) -> bool:
    try:
        path.stat()
    except FileNotFoundError:
        return False
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Name another file.") from None
    return True


def _is_from_a_run(path: Path) -> bool:
    return _exists(path) and path.is_file() and yamlio.read_text(path).startswith(HEADING)
