"""List the objects in Helm's stored releases. They carry secrets, so only names are kept."""

import base64
import re
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator

import msgspec

from kubehop import yamlio
from kubehop.errors import InputError, RefusedError
from kubehop.host.transport import last_lines
from kubehop.kube.client import Api
from kubehop.model.cluster.usage import Written
from kubehop.model.value import Value

STORES = ("secrets", "configmaps")
MAX_RELEASE = 64 * 2**20
"""Unpacked. The API server stores at most 1 MiB, and real releases shrink about tenfold."""
_PAGE_SIZE = 25
_SEPARATOR = re.compile(r"^---.*", re.MULTILINE)
_HEADER = re.compile(r"""^(apiVersion|kind):[ \t]*["']?([\w./-]+)""", re.MULTILINE)

Kinds = Collection[tuple[str, str]]
"""Each an API version and a kind."""


class _Metadata(Value, frozen=True):
    name: str
    namespace: str
    labels: dict[str, str]


class _Data(Value, frozen=True):
    release: str = ""


class _Release(Value, frozen=True):
    manifest: str = ""


class Revision(Value, frozen=True):
    metadata: _Metadata
    data: _Data = _Data()

    @property
    def title(self) -> str:
        name = self.metadata.labels.get("name", self.metadata.name)
        return f"Helm release {self.metadata.namespace}/{name}"

    @property
    def status(self) -> str:
        return self.metadata.labels.get("status", "")

    @property
    def number(self) -> int:
        text = self.metadata.labels.get("version", "")
        return int(text) if text.isdecimal() else 0


async def current(api: Api, store: str) -> list[Revision]:
    """List the revision that each release's next upgrade starts from."""
    # A release keeps ten revisions, of up to 1 MiB each, so most are read only by their labels.
    path = f"/api/v1/{store}"
    histories = defaultdict(list)
    for each in await api.list_metadata(path, Revision, labelSelector="owner=helm"):
        histories[each.title].append(each)
    revisions = await api.list(
        path, Revision, labelSelector="owner=helm,status=deployed", limit=_PAGE_SIZE
    )
    chosen = {each.title: each for each in sorted(revisions, key=lambda r: r.number)}
    for title, history in histories.items():
        if title not in chosen and (last := _last_undeployed(history)):
            path = f"/api/v1/namespaces/{last.namespace}/{store}"
            for whole in await api.list(path, Revision, fieldSelector=f"metadata.name={last.name}"):
                chosen[title] = whole
    return list(chosen.values())


def _last_undeployed(history: Collection[Revision]) -> _Metadata | None:
    """Find where Helm starts from if no revision is deployed. It does not upgrade a removed one."""
    # A pending revision will end as one that is deployed or has failed, or will be deleted.
    settled = (each for each in history if not each.status.startswith("pending"))
    last = max(settled, key=lambda each: each.number, default=None)
    return last.metadata if last and last.status in ("failed", "superseded") else None


def objects_of(revision: Revision, store: str, kinds: Kinds) -> list[Written]:
    versions = {version for version, _ in kinds}
    return [
        Written("helm", revision.title, version, kind, last_lines(name, 1) or "(unnamed)")
        for text in _SEPARATOR.split(_manifest(revision, store))
        if any(version in text for version in versions)
        for version, kind, name in _identities(text)
        if (version, kind) in kinds
    ]


def _manifest(revision: Revision, store: str) -> str:
    try:
        data = base64.b64decode(revision.data.release)
        data = base64.b64decode(data) if store == "secrets" else data
        if data.startswith(b"\x1f\x8b"):
            data = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(data, MAX_RELEASE + 1)
        if len(data) > MAX_RELEASE:
            raise RefusedError(f"it unpacks to over {MAX_RELEASE // 2**20} MiB.")
        return msgspec.json.decode(data, type=_Release).manifest
    except (ValueError, zlib.error, msgspec.DecodeError, RecursionError):
        raise RefusedError("it is not stored as Helm 3 stores a release.") from None


def _identities(text: str) -> Iterator[tuple[str, str, str]]:
    try:
        pending = yamlio.load_all(text, "")
    except InputError:  # Helm takes YAML that kubehop does not, such as a repeated key.
        pending = [dict(_HEADER.findall(text))]
    while pending:
        if isinstance(document := pending.pop(), dict):
            metadata, items = document.get("metadata"), document.get("items")
            name = metadata.get("name", "") if isinstance(metadata, dict) else ""
            yield str(document.get("apiVersion")), str(document.get("kind")), str(name)
            if isinstance(items, list):
                pending += items
