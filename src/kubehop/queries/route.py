"""The route alone, which needs no SSH."""

from kubehop.kube.client import Api
from kubehop.model.planning.request import Request
from kubehop.model.planning.route import Route
from kubehop.observe.api_alone import read_versions
from kubehop.plan.upgrade.hop_targets import route_of


async def route_from_api(api: Api, request: Request) -> Route:
    return route_of(await read_versions(api), request)
