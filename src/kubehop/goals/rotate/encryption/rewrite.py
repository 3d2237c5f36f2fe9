"""Have the API servers write objects again, each with the key that now comes first."""

from collections.abc import Callable
from http import HTTPStatus
from urllib.parse import quote

import msgspec

from kubehop.concurrently import concurrently
from kubehop.errors import RefusedError
from kubehop.kube.client import Api, ApiError
from kubehop.model.value import Document

_AT_ONCE = 8
_REGISTRATION = "/apis/apiregistration.k8s.io/v1"
"""The one API that has no APIService."""


class _Name(msgspec.Struct):
    name: str
    namespace: str = ""


class _Object(msgspec.Struct):
    metadata: _Name


async def rewrite(api: Api, is_covered: Callable[[str], bool]) -> int:
    """Rewrite each object of the covered resources, such as `secrets`, and return their number."""
    count = 0
    for root, group in await _stored_groups(api):
        for resource in (await api.get(root))["resources"]:
            name, is_stored = resource["name"], {"list", "patch"} <= set(resource["verbs"] or ())
            if is_stored and "/" not in name and is_covered(f"{name}.{group}".rstrip(".")):
                objects = await api.list_metadata(f"{root}/{name}", _Object)
                touching = (_touch(api, root, name, each.metadata) for each in objects)
                count += len(await concurrently(touching, _AT_ONCE))
    return count


async def _stored_groups(api: Api) -> list[tuple[str, str]]:
    """List the path and the group of each API version that the API servers serve themselves."""
    services = await api.list(f"{_REGISTRATION}/apiservices", Document)
    local = (each["spec"] for each in services if not each["spec"].get("service"))
    roots = [(f"/apis/{s['group']}/{s['version']}", s["group"]) for s in local if s.get("group")]
    served = [each for each in roots if await api.find(each[0])]
    return [("/api/v1", ""), (_REGISTRATION, "apiregistration.k8s.io"), *served]


async def _touch(api: Api, root: str, resource: str, named: _Name) -> None:
    """Send a patch that changes nothing. It is stored if the object has an outdated key."""
    scope = f"/namespaces/{named.namespace}" if named.namespace else ""
    try:
        await api.patch(f"{root}{scope}/{resource}/{quote(named.name, safe='')}", {})
    except RefusedError as error:
        if not isinstance(error, ApiError) or error.status != HTTPStatus.NOT_FOUND:
            raise
