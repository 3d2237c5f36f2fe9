"""Replace the tokens of the key that is leaving, and see that none is still in use."""

import asyncio

from msgspec.structs import replace

from kubehop.concurrently import concurrently
from kubehop.errors import PausedError, RefusedError
from kubehop.goals.rotate import pki
from kubehop.goals.rotate.nodes import Change
from kubehop.goals.rotate.scheme import Side, Turn, sides
from kubehop.goals.rotate.tokens.holders import (
    key_id,
    pods_with_token,
    stale_requests,
    token_secrets,
)
from kubehop.model.cluster.snapshot import Node
from kubehop.model.planning import checks
from kubehop.model.text import listed

_REISSUE_SECONDS = 180
_REREAD_SECONDS = 65
"""Kubernetes' client libraries read their token again each minute."""
_WATCH_SECONDS = 15
_MISSED = "missedNodes"


async def key_of(turn: Turn, side: Side) -> pki.PrivateKey:
    return pki.keys_in((await turn.keys())[f"{side}/sa.key"])[0]


async def _holders(turn: Turn, node: Node) -> list[str]:
    leaving = key_id(await key_of(turn, sides(turn.rotation)[0]))
    return await pods_with_token(turn.run.access.host(node), node, leaving)


async def want_refresh(turn: Turn, node: Node) -> Change:
    return Change({}, {}, forced=bool(await _holders(turn, node)))


async def reissue_secrets(turn: Turn) -> str:
    """Take each old token out. The controller-manager then makes a new one."""
    api, coming = turn.run.access.api, key_id(await key_of(turn, sides(turn.rotation)[1]))
    old = [each for each in await token_secrets(api) if each.key_id not in (None, coming)]
    await concurrently((api.patch(each.path, {"data": {"token": None}}) for each in old), 8)
    paths = {each.path for each in old}

    async def pending() -> str | None:
        left = [s for s in await token_secrets(api) if s.path in paths and s.key_id != coming]
        return f"a new token in {listed(map(str, left))}" if left else None

    await turn.run.wait("", pending, _REISSUE_SECONDS + len(old))
    return f"{len(old)} token Secret(s) have a new token"


async def verify_late(turn: Turn) -> str:
    return await verify(turn) if _MISSED in turn.rotation.facts else "no worker was down"


async def verify(turn: Turn) -> str:
    run = turn.run
    if not all(node.machine for node in run.nodes.values()):
        turn.rotation = replace(turn.rotation, facts=turn.rotation.facts | {_MISSED: "true"})
    # The same waiver lifts the blocker for token Secrets, so pods get their time in any case.
    is_waived = run.waives(checks.OLD_TOKEN_IN_USE.name)
    waiver = f"To drop the key anyway, pass --waive {checks.OLD_TOKEN_IN_USE.name}."
    nodes = [node for node in run.nodes.values() if node.machine]

    async def pending() -> str | None:
        holders = await concurrently(_holders(turn, node) for node in nodes)
        nodes[:] = [node for node, pods in zip(nodes, holders, strict=True) if pods]
        return f"the pods on {listed(n.name for n in nodes)} to get new tokens" if nodes else None

    async def counts() -> list[str]:
        return await concurrently(stale_requests(run.access.host(n), n) for n in run.control_planes)

    try:
        await run.wait("", pending, _REISSUE_SECONDS)
    except RefusedError as error:
        if not is_waived:
            raise PausedError(f"{error} {waiver}") from None
        run.access.warn("", str(error))
    run.access.working("", "giving clients a minute to read their new tokens")
    await asyncio.sleep(_REREAD_SECONDS)
    if is_waived:
        return f"old tokens may be left, since {checks.OLD_TOKEN_IN_USE.name} is waived"
    before = await counts()
    await asyncio.sleep(_WATCH_SECONDS)
    if await counts() != before:
        raise PausedError(
            "A client still uses a token that it should have read again. The audit log marks its "
            f"requests with authentication.k8s.io/stale-token. Restart its pod. {waiver}"
        )
    return "no pod has an old token"
