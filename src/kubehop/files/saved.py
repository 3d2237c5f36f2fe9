"""The operator's files: saved plans and snapshots."""

import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

import msgspec

from kubehop import yamlio
from kubehop.checks.workloads.drains import CHECKS
from kubehop.diff.redact import redact_patch
from kubehop.diff.redact.vault import MARKER, vault
from kubehop.errors import InputError
from kubehop.model.cluster import snapshot
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.planning import plan
from kubehop.model.planning.plan import Plan
from kubehop.model.records import read_record
from kubehop.model.value import Document, Value, to_json
from kubehop.plan.redacted import redacted, remember_secrets

MAX_SAVED = 512 * 2**20
_RAW_CONTROL = re.compile("[\x7f-\x9f]")  # JSON allows these unescaped, and terminals obey them.


class _Metadata(Value, frozen=True):
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None
    owner_references: list[dict[str, object]] | None = None


class _Volume(Value, frozen=True):
    config_map: Document | None = None


class _Container(Value, frozen=True):
    name: str
    image: str = ""


class _PodSpec(Value, frozen=True):
    containers: list[_Container]
    volumes: list[_Volume] | None = None
    node_selector: dict[str, str] | None = None


class _Template(Value, frozen=True):
    spec: _PodSpec


class _WorkloadSpec(Value, frozen=True):
    template: _Template


class _Object(Value, frozen=True):
    """What the API guarantees of an object, and so the planner takes for granted."""

    metadata: _Metadata
    data: dict[str, str] | None = None
    status: Document | None = None


class _Workload(_Object, frozen=True, kw_only=True):
    spec: _WorkloadSpec


def redacted_json(value: object) -> bytes:
    """Encode a result as JSON without its secrets. Use it for all that leaves kubehop."""
    return _printable_json(redacted(value))


def save(path: Path, value: Plan | Snapshot) -> None:
    """Write a plan or a snapshot without its secrets.

    A plan of format 1 has come from a file, and is already redacted in that format's way.
    """
    is_loaded = isinstance(value, Plan) and value.format < plan.FORMAT
    write_whole(path, _printable_json(value) if is_loaded else redacted_json(value))


def _printable_json(value: object) -> bytes:
    return _RAW_CONTROL.sub(lambda c: f"\\u{ord(c[0]):04x}", to_json(value).decode()).encode()


def write_whole(path: Path, data: bytes, mode: int = 0o600) -> None:
    """Replace a file whole or not at all. A link is followed, and a device or pipe written to."""
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(data)
            return
        real = Path(os.path.realpath(path))
        with tempfile.NamedTemporaryFile(dir=real.parent, prefix=".kubehop-", delete=False) as file:
            file.write(data)
            file.flush()
            os.fchmod(file.fileno(), mode)
            os.fsync(file.fileno())
        try:
            os.replace(file.name, real)  # noqa: PTH105
        finally:
            Path(file.name).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None


def same_patches(given: Mapping[str, str], saved: Mapping[str, str]) -> bool:
    """Tell whether two sets of patches agree in all that a snapshot shows of them."""

    def shown(patches: Mapping[str, str]) -> dict[str, str]:
        return {name: MARKER.sub("", redact_patch(text)) for name, text in patches.items()}

    return shown(given) == shown(saved)


def load_plan(path: Path) -> Plan:
    return read_record(yamlio.read_text(path, MAX_SAVED), Plan, str(path), plan.FORMAT)


def load_snapshot(path: Path) -> Snapshot:
    loaded = read_record(yamlio.read_text(path, MAX_SAVED), Snapshot, str(path), snapshot.FORMAT)
    if flaw := _flaw(loaded):
        raise InputError(f"{path} is not a snapshot as kubehop writes it: {flaw}. Take it again.")
    # An older snapshot may hold what is hidden today. No plan or report has all of these UIDs.
    uids = (str(each["metadata"].get("uid")) for _, each in sorted(loaded.objects.items()))
    vault().key = " ".join(uids).encode()
    remember_secrets(loaded)
    return loaded


def _flaw(loaded: Snapshot) -> str | None:
    if not any(node.apiserver for node in loaded.control_planes):
        return "it has no API server"
    if len({node.name for node in loaded.nodes}) < len(loaded.nodes):
        return "it lists a node twice"
    if unknown := {each.check for each in loaded.obstacles} - set(CHECKS):
        return f"there is no check {min(unknown)!r}"
    for key, document in loaded.objects.items():
        workload = key.startswith(("daemonset/", "deployment/"))
        try:
            msgspec.convert(document, _Workload if workload else _Object)
        except msgspec.ValidationError as error:
            return f"{key}: {error}"
    return None
