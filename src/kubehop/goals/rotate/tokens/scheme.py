"""Trust both keys, sign with the new one, replace the tokens, and drop the old key."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import partial

from kubehop.diff.named_files import named_files
from kubehop.diff.pods import argv, host_path
from kubehop.diff.shapes.flags import parse_flags
from kubehop.errors import RefusedError
from kubehop.goals.rotate import pki
from kubehop.goals.rotate.keys import Keys
from kubehop.goals.rotate.nodes import Change, on_control_plane, on_workers
from kubehop.goals.rotate.scheme import Scheme, Side, Stage, Task, Turn, sides
from kubehop.goals.rotate.tokens.holders import (
    TokenSecret,
    key_id,
    token_secrets,
)
from kubehop.goals.rotate.tokens.reissue import (
    key_of,
    reissue_secrets,
    verify,
    verify_late,
    want_refresh,
)
from kubehop.host.collect import config_files
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.layout import APISERVER, CONTROLLER_MANAGER, THE_KUBELET
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.steps import Action
from kubehop.model.records import Rotation
from kubehop.model.text import listed
from kubehop.observe.access import Access

_PUBLIC_FLAG = "--service-account-key-file"
_SIGNING_FLAGS = {
    APISERVER: "--service-account-signing-key-file",
    CONTROLLER_MANAGER: "--service-account-private-key-file",
}
_RECENT = timedelta(days=30)


class ServiceAccountKey(Scheme):
    subject = "service-account-key"

    async def choose(self, access: Access, snapshot: Snapshot) -> dict[str, str]:
        return {}

    async def make_keys(self, turn: Turn) -> Keys:
        text = await _signing_key(turn.run.access, turn.run.control_planes[0])
        return {"old/sa.key": text, "new/sa.key": pki.private_pem(pki.key_like(_parsed(text)))}

    def stages(self, snapshot: Snapshot, rotation: Rotation) -> list[Stage]:
        leaving, coming = sides(rotation)
        parts = (APISERVER, CONTROLLER_MANAGER)

        def roll(verb: str, text: str, trusted: Sequence[Side], *more: str) -> list[Task]:
            return on_control_plane(snapshot, verb, text, (*parts, *more), partial(_want, trusted))

        # A kubelet that restarts asks for new tokens, and no pod restarts with it.
        refreshing = "restart the kubelet, so that its pods get new tokens"
        secrets = Action("reissue", "", "give each token Secret a new token", seconds=10)
        waiting = Action("verify", "", f"see that no {leaving} token is in use", seconds=90)
        reissue = [
            *on_control_plane(snapshot, "refresh", refreshing, [THE_KUBELET], want_refresh),
            on_workers(snapshot, "refresh", f"on the workers, {refreshing}", want_refresh),
            Task(secrets, reissue_secrets),
            Task(waiting, verify),
        ]
        text = f"on workers that were down, {refreshing}"
        waiting = Action("verify", "", "see that their pods have new tokens too", seconds=5)
        late = [on_workers(snapshot, "refresh", text, want_refresh), Task(waiting, verify_late)]
        return [
            Stage("trust", roll("trust", "trust a new key too", (leaving, coming))),
            Stage("sign", roll("sign", f"sign tokens with the {coming} key", (coming, leaving))),
            Stage("reissue", reissue),
            Stage("drop", [*late, *roll("drop", f"drop the {leaving} key", (coming,))]),
        ]

    async def check(
        self, access: Access, snapshot: Snapshot, rotation: Rotation, is_last: bool
    ) -> list[Finding]:
        if "trust" in rotation.begun:
            return []
        first, *others = snapshot.control_planes
        own = key_id(_parsed(await _signing_key(access, first)))
        findings = list(_check_secrets(snapshot, await token_secrets(access.api)))
        for node in others:
            if key_id(_parsed(await _signing_key(access, node))) != own:
                message = f"It signs tokens with another key than {first.name}."
                fix = "Give all control-plane nodes one sa.key first."
                findings.append(checks.CANNOT_ROTATE.blocker(node.name, message, fix))
        return findings


def _check_secrets(snapshot: Snapshot, secrets: Sequence[TokenSecret]) -> Iterator[Finding]:
    """A new token in a Secret ends the old one at once, also for whoever has copied it."""
    since = (snapshot.taken - _RECENT).date()
    used = [each for each in secrets if each.last_used and each.last_used >= since]
    message = "A copy of the token in a variable, a file or another system will stop working."
    for each in used:
        fix = "Be ready to hand out the new token, and then waive this."
        yield checks.OLD_TOKEN_IN_USE.blocker(
            str(each), f"It was used on {each.last_used}. {message}", fix
        )
    if others := [str(each) for each in secrets if each not in used]:
        fix = "Afterwards, hand out the new token from the same Secret."
        yield checks.OLD_TOKEN_IN_USE.warning(listed(others), message, fix)


def _paths(node: Node) -> tuple[list[str], list[str]]:
    """Return the files of the public keys, whose flag may repeat, and those of the private one."""
    named = {part: named_files(node.document(part) or {}, part) for part in _SIGNING_FLAGS}
    server = node.document(APISERVER) or {}
    given = parse_flags(argv(server, APISERVER)[1:]).get(_PUBLIC_FLAG, ())
    public = [host_path(server, APISERVER, path) or "" for path in given]
    private = [named[part].get(flag, "") for part, flag in _SIGNING_FLAGS.items()]
    if not public or not all([*public, *private]) or set(public) & set(private):
        raise RefusedError(
            f"{node.name}: {_PUBLIC_FLAG} must name a file of its own on the host, and so must "
            f"{listed(_SIGNING_FLAGS.values())}. With an external signer, rotate the key there."
        )
    return public, private


async def _signing_key(access: Access, node: Node) -> str:
    paths = _paths(node)[1]
    files = await config_files(access.host(node), paths)
    texts = [files[path].data.decode(errors="replace") if path in files else "" for path in paths]
    for path, text in zip(paths, texts, strict=True):
        if not pki.keys_in(text):
            raise RefusedError(f"{node.name}:{path} holds no RSA or ECDSA key. Put it back.")
        if key_id(_parsed(text)) != key_id(_parsed(texts[0])):
            raise RefusedError(
                f"{node.name}:{path} holds another key than {paths[0]}. Have the API server and "
                "the controller-manager sign with one key first."
            )
    return texts[0]


def _parsed(text: str) -> pki.PrivateKey:
    return pki.keys_in(text)[0]


async def _want(trusted: Sequence[Side], turn: Turn, node: Node) -> Change:
    """The first trusted key signs. Public keys of neither side stay."""
    public, private = _paths(node)
    present = await config_files(turn.run.access.host(node), [*public, *private])
    ours = {side: pki.public_pem(await key_of(turn, side)) for side in sides(turn.rotation)}
    wanted = dict.fromkeys(private, (await turn.keys())[f"{trusted[0]}/sa.key"])
    for path in public:
        text = present[path].data.decode(errors="replace") if path in present else ""
        blocks = [f"{block[0].strip()}\n" for block in pki.BLOCK.finditer(text)]
        others = [block for block in blocks if pki.public_key_in(block) not in ours.values()]
        if others != blocks or (path == public[-1] and wanted.keys().isdisjoint(public)):
            wanted[path] = "".join([*map(ours.__getitem__, trusted), *others])
    return Change(present, wanted)
