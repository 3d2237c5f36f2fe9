"""Search the cluster for what a route takes away. Each search runs only if it could find any."""

import asyncio
import re
from collections.abc import Awaitable, Collection, Iterable
from contextlib import suppress
from http import HTTPStatus
from itertools import chain
from typing import TypeVar

import msgspec

from kubehop.checks.hops import kubeadm_hops
from kubehop.checks.workloads.usage import api_hops
from kubehop.concurrently import concurrently
from kubehop.errors import RefusedError
from kubehop.facts.endpoints import api_access, manifests_of
from kubehop.host.scripts import script
from kubehop.host.transport import Host, last_lines
from kubehop.kube.client import Api, ApiError
from kubehop.kube.workloads import helm
from kubehop.kube.workloads.placements import NETWORK, WORKLOADS, placements, selecting, tainted
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.cluster.usage import Requested, Usage, Written
from kubehop.model.planning.plan import Plan
from kubehop.model.value import Value
from kubehop.model.version import Version
from kubehop.observe.access import Access
from kubehop.releases.catalog import NEWEST, release
from kubehop.releases.removals import RemovedApi

T = TypeVar("T")

# The metrics run to megabytes, so they are sifted on the node, which may have no grep.
# The pipe hides kubectl's status, and the last line stands for it.
_METRIC = """
{ kube --request-timeout=30s "$@" get --raw /metrics </dev/null && printf '\\nwhole\\n'; } |
  LC_ALL=C sort -t '{' -k 1,1 | LC_ALL=C join -t '{' - /dev/fd/3 3<<NAMES
apiserver_requested_deprecated_apis
whole
NAMES
"""
_LABEL = re.compile(r'(\w+)="([\w./-]*)"')
_LISTS_AT_ONCE = 4


class _Annotations(Value, frozen=True):
    applied: str = msgspec.field(
        default="", name="kubectl.kubernetes.io/last-applied-configuration"
    )


class _Metadata(Value, frozen=True):
    name: str
    namespace: str = ""
    annotations: _Annotations = _Annotations()


class _Object(Value, frozen=True):
    metadata: _Metadata


class _Applied(Value, frozen=True):
    api_version: str


async def read_usage(access: Access, snapshot: Snapshot, plan: Plan) -> Usage | None:
    served = api_hops(snapshot, plan.hops)
    apis = [api for version in served for api in release(version).removed.apis]
    migrations = [release(version).removed for version in kubeadm_hops(plan.hops)]
    labels = {old: new for each in migrations for old, new in each.labels.items()}
    taints = {old: new for each in migrations for old, new in each.taints.items()}
    unknown = any(version.series > NEWEST for version in served)
    if not (apis or labels or taints or unknown):
        return None

    search = Search(access.api)
    requested, usage = await asyncio.gather(
        search.each(
            (
                f"the metrics of the API server on {node.name}",
                read_requested(access.host(node), api_access(manifests_of(node))),
            )
            for node in (snapshot.control_planes if apis or unknown else ())
        ),
        search.through_api(apis, labels, taints),
    )
    unread = dict(sorted(search.unread.items()))
    return msgspec.structs.replace(usage, requested=requested, unread=unread)


async def read_requested(host: Host, access: list[str]) -> list[Requested]:
    """List the deprecated APIs that this node's API server was asked for. Each counts its own."""
    result = await host.run(script() + _METRIC, *access, check=False)
    lines = result.text.splitlines()
    if lines[-1:] != ["whole"]:
        raise RefusedError(last_lines(result.stderr, 1) or "it gave no metrics.")
    requests = []
    for labels in (dict(_LABEL.findall(line)) for line in lines):
        if removed := Version.reported(f"{labels.get('removed_release')}.0"):
            version = f"{labels.get('group', '')}/{labels.get('version', '')}".removeprefix("/")
            requests.append(
                Requested(host.name, version, labels.get("resource", ""), removed.series)
            )
    return list(dict.fromkeys(requests))  # Subresources have lines of their own.


class Search:
    """Runs searches, and keeps the reason for each that fails in `unread`."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self.unread: dict[str, str] = {}

    async def through_api(
        self, apis: Collection[RemovedApi], labels: dict[str, str], taints: dict[str, str]
    ) -> Usage:
        api, keys = self._api, {*labels, *taints}
        kinds = {(each.api_version, each.kind) for each in apis if each.resource}
        stores = helm.STORES if kinds else ()
        written = await self.each(
            [
                *((f"Helm's {store}", self._releases(store, kinds)) for store in stores),
                *((f"each {a.kind}", self._applied(a)) for a in apis if a.resource),
            ]
        )
        placed = await self.each(
            (f"each {kind}", placements(api, kind, keys)) for kind in WORKLOADS if keys
        )
        selected = await self.each(
            (f"each {kind}", _if_served(selecting(api, kind, labels))) for kind in NETWORK if labels
        )
        nodes = {}
        try:
            nodes = await tainted(api, taints)
        except RefusedError as error:
            self.unread["each Node"] = str(error)
        return Usage((), written, placed, selected, nodes, self.unread)

    async def each(self, jobs: Iterable[tuple[str, Awaitable[list[T]]]]) -> tuple[T, ...]:
        async def attempt(what: str, job: Awaitable[list[T]]) -> list[T]:
            try:
                return await job
            except RefusedError as error:
                self.unread[what] = str(error)
                return []

        results = await concurrently((attempt(*job) for job in jobs), _LISTS_AT_ONCE)
        return tuple(chain.from_iterable(results))

    async def _releases(self, store: str, kinds: helm.Kinds) -> list[Written]:
        objects = await self.each(
            (revision.title, asyncio.to_thread(helm.objects_of, revision, store, kinds))
            for revision in await helm.current(self._api, store)
        )
        return list(objects)

    async def _applied(self, removed: RemovedApi) -> list[Written]:
        """List the objects that kubectl last applied with a removed API version.

        They are read through the preferred version, since the metric counts kubehop's requests too.
        """
        group = await self._api.find(f"/apis/{removed.api_version.partition('/')[0]}") or {}
        served = [each["groupVersion"] for each in group.get("versions", ())]
        objects: list[_Object] = []
        for version in served:  # Best first. Not each has every resource.
            try:
                objects = await self._api.list(f"/apis/{version}/{removed.resource}", _Object)
                break
            except ApiError as error:
                if error.status != HTTPStatus.NOT_FOUND:
                    raise
        outdated = []
        for about in (each.metadata for each in objects):
            with suppress(msgspec.DecodeError, RecursionError):  # kubectl did not write that.
                applied = msgspec.json.decode(about.annotations.applied, type=_Applied)
                if applied.api_version == removed.api_version:
                    owner = f"{removed.kind} " + f"{about.namespace}/{about.name}".removeprefix("/")
                    outdated.append(
                        Written("kubectl", owner, removed.api_version, removed.kind, about.name)
                    )
        return outdated


async def _if_served(job: Awaitable[list[T]]) -> list[T]:
    try:
        return await job
    except ApiError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise
        return []
