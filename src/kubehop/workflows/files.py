"""The operator's files: patches, saved plans and snapshots."""

import json
import os
import re
import tempfile
from pathlib import Path

import msgspec

from kubehop import yamlio
from kubehop.checks.drains import CHECKS
from kubehop.diff.redact import redact_document
from kubehop.errors import InputError
from kubehop.model import plan, snapshot
from kubehop.model.layout import KUBELET, STATIC_PODS
from kubehop.model.plan import Plan
from kubehop.model.records import read_record
from kubehop.model.snapshot import Snapshot
from kubehop.model.value import Document, Value, to_json

MAX_SAVED = 512 * 2**20
_TARGETS = (*STATIC_PODS, KUBELET, "corednsdeployment", "kubeproxydaemonset")
_PATCH_NAME = re.compile(r"[\w.-]+(\+(strategic|merge|json))?\.(yaml|json)")
_RAW_CONTROL = re.compile("[\x7f-\x9f]")  # JSON allows these unescaped, and terminals obey them.
# A proxy may be written with no scheme, and with a token for its user.
_PROXY_LOGIN = re.compile(r"""(?i)(_proxy=(?:\\?["'])?(?:\w+://)?+)(?:[^\s"\\]|\\\\)+(?=@)""")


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


def read_patches(folder: Path | None) -> dict[str, str]:
    """kubeadm passes over a misnamed patch with only a warning. Here it is an error."""
    if folder is None:
        return {}
    if not folder.is_dir():
        raise InputError(f"--patches {folder} is not a folder. Check the path.")
    patches = {}
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.suffix.lower() not in (".yaml", ".yml", ".json"):
            continue
        if not path.name.startswith(_TARGETS) or not _PATCH_NAME.fullmatch(path.name):
            raise InputError(
                f"kubeadm would ignore {path}. Name it TARGET[suffix][+strategic|merge|json] with "
                f".yaml or .json, where TARGET is one of {', '.join(_TARGETS)}."
            )
        patches[path.name] = yamlio.read_text(path)
        yamlio.load_all(patches[path.name], str(path))
    return patches


def redacted_json(value: object) -> bytes:
    """For anything that leaves kubehop."""
    clean = redact_document({"all": json.loads(to_json(value))})["all"]
    text = _PROXY_LOGIN.sub(_without_login, to_json(clean).decode())
    return _RAW_CONTROL.sub(lambda c: f"\\u{ord(c[0]):04x}", text).encode()


def _without_login(proxy: re.Match[str]) -> str:
    login = proxy[0].removeprefix(proxy[1])
    if re.search(r"(^|:)redacted-[0-9a-f]{8}$", login):
        return proxy[0]
    return f"{proxy[1]}{redact_document({'password': login})['password']}"


def save(path: Path, value: Plan | Snapshot) -> None:
    write_whole(path, redacted_json(value))


def write_whole(path: Path, data: bytes, mode: int = 0o600) -> None:
    """Whole or not at all."""
    try:
        with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".kubehop-", delete=False) as file:
            file.write(data)
            file.flush()
            os.fchmod(file.fileno(), mode)
            os.fsync(file.fileno())
        try:
            os.replace(file.name, path)  # noqa: PTH105
        finally:
            Path(file.name).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None


def load_plan(path: Path) -> Plan:
    return read_record(yamlio.read_text(path, MAX_SAVED), Plan, str(path), plan.FORMAT)


def load_snapshot(path: Path) -> Snapshot:
    seen = read_record(yamlio.read_text(path, MAX_SAVED), Snapshot, str(path), snapshot.FORMAT)
    if flaw := _flaw(seen):
        raise InputError(f"{path} is not a snapshot as kubehop writes it: {flaw}. Take it again.")
    return seen


def _flaw(seen: Snapshot) -> str | None:
    if not any(node.apiserver for node in seen.control_planes):
        return "it has no API server"
    if len({node.name for node in seen.nodes}) < len(seen.nodes):
        return "it lists a node twice"
    if unknown := {each.check for each in seen.obstacles} - set(CHECKS):
        return f"there is no check {min(unknown)!r}"
    for key, document in seen.objects.items():
        workload = key.startswith(("daemonset/", "deployment/"))
        try:
            msgspec.convert(document, _Workload if workload else _Object)
        except msgspec.ValidationError as error:
            return f"{key}: {error}"
    return None
