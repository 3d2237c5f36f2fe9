"""Add the key everywhere, promote it, rewrite the objects, look in etcd, and drop the old key."""

from collections.abc import Iterator
from functools import partial
from typing import get_args

from kubehop.concurrently import concurrently
from kubehop.config import settings
from kubehop.config.encryption import read_encryption_config
from kubehop.diff.manifest_flags import with_flags
from kubehop.diff.named_files import ENCRYPTION_FLAG, named_files
from kubehop.diff.pods import flags
from kubehop.diff.redact import redact_file
from kubehop.errors import RefusedError
from kubehop.goals.rotate.encryption.config import (
    UNENCRYPTED,
    Place,
    new_key,
    rotated_resources,
    turns_on,
    with_key,
    with_own_comments,
)
from kubehop.goals.rotate.encryption.rewrite import rewrite
from kubehop.goals.rotate.keys import Keys
from kubehop.goals.rotate.nodes import Change, on_control_plane
from kubehop.goals.rotate.scheme import Scheme, Stage, Task, Turn
from kubehop.goals.rotate.stored_config import store_settings
from kubehop.host.collect import config_files
from kubehop.model import layout
from kubehop.model.cluster.encryption import keys_for
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.layout import APISERVER, CONTROLLER_MANAGER
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.restore import Files
from kubehop.model.planning.steps import Action
from kubehop.model.records import Rotation
from kubehop.model.text import listed
from kubehop.observe.access import Access
from kubehop.observe.encryption import keys_in_use

_SETTING = f"apiServer.extraArgs.{ENCRYPTION_FLAG.removeprefix('--')}"
_CONFIG, _KEY = "old/config.yaml", "new/key.yaml"


class EncryptionKey(Scheme):
    subject = "encryption-key"

    @property
    def reaches_workers(self) -> bool:
        return False

    async def choose(self, access: Access, snapshot: Snapshot) -> dict[str, str]:
        text = await _present_config(access, snapshot.control_planes[0])
        facts = {"resources": ", ".join(rotated_resources(text))}
        if turns_on(text):
            facts["turnsOn"] = "true"
        if not _path_on(snapshot.control_planes[0]):  # That folder is mounted already.
            facts["creates"] = f"{snapshot.certificates_dir}/encryption-config.yaml"
        return facts

    async def make_keys(self, turn: Turn) -> Keys:
        text = await _present_config(turn.run.access, turn.run.control_planes[0])
        return {_CONFIG: text, _KEY: new_key(turn.rotation.began)}

    def stages(self, snapshot: Snapshot, rotation: Rotation) -> list[Stage]:
        def roll(verb: str, description: str, place: Place) -> list[Task]:
            parts = (APISERVER, CONTROLLER_MANAGER)
            return on_control_plane(snapshot, verb, description, parts, partial(_want, place))

        resources, back = rotation.facts["resources"], rotation.aborted
        old = "plain text" if "turnsOn" in rotation.facts else "the old key"
        leaving, coming = ("the new key", old) if back else (old, "the new key")
        adding = f"add a new key for {resources}, which only reads for now"
        if "turnsOn" in rotation.facts:
            adding = f"turn encryption on: {adding}"
        rewriting = Action("rewrite", "", f"write all {resources} again", seconds=30)
        looking = Action("verify", "", f"see in etcd that nothing needs {leaving}", seconds=5)
        last = roll("drop", f"drop {leaving}", "absent" if back else "alone")
        if "creates" in rotation.facts:
            storing = Action("store", "", f"store {ENCRYPTION_FLAG} in kubeadm-config", seconds=1)
            last += [] if back else [Task(storing, _store_flag)]
        return [
            Stage("add", roll("add", adding, "last")),
            Stage("promote", roll("promote", f"write with {coming}", "last" if back else "first")),
            Stage("rewrite", [Task(rewriting, _rewrite), Task(looking, _verify)]),
            Stage("drop", last),
        ]

    async def check(
        self, access: Access, snapshot: Snapshot, rotation: Rotation, is_last: bool
    ) -> list[Finding]:
        if "add" in rotation.begun:
            return []
        nodes = snapshot.control_planes
        texts = await concurrently(_present_config(access, node) for node in nodes)
        findings = list(_check_configs(dict(zip((n.name for n in nodes), texts, strict=True))))
        if not (path := rotation.facts.get("creates")):
            return findings
        for node in nodes:
            if await config_files(access.host(node), [path]):
                message = "Turning encryption on would overwrite this file, which may hold keys."
                subject, fix = f"{node.name}:{path}", "Move it away first."
                findings.append(checks.CANNOT_ROTATE.blocker(subject, message, fix))
        return findings


def _check_configs(texts: dict[str, str]) -> Iterator[Finding]:
    first, text = next(iter(texts.items()))
    keyring = read_encryption_config(text, first).keyring
    for name, other in texts.items():
        if read_encryption_config(other, name).keyring != keyring:
            message = f"Its encryption config has other keys or resources than that of {first}."
            yield checks.CANNOT_ROTATE.blocker(name, message, "Make them equal first.")
    if by_kms := [name for name, keys in keyring.items() if keys[0].provider.startswith("kms")]:
        yield checks.CANNOT_ROTATE.finding(
            listed(by_kms),
            "A KMS provider encrypts these, and kubehop leaves it as it is.",
            "Rotate its key in the KMS.",
            blocks=not rotated_resources(text),
        )


def _path_on(node: Node) -> str:
    manifest = node.document(APISERVER) or {}
    path = named_files(manifest, APISERVER).get(ENCRYPTION_FLAG, "")
    if not path and flags(manifest, APISERVER).get(ENCRYPTION_FLAG):
        raise RefusedError(
            f"{node.name}: its encryption config is in no folder of the host. Mount it from one."
        )
    return path


async def _present_config(access: Access, node: Node) -> str:
    path = _path_on(node)
    return _config_in(await config_files(access.host(node), [path]) if path else {}, node)


def _config_in(files: Files, node: Node) -> str:
    if not (path := _path_on(node)):
        return UNENCRYPTED
    if not (file := files.get(path)):
        raise RefusedError(f"{node.name}:{path} is gone. Put it back from another node.")
    text = file.data.decode("utf-8-sig", errors="replace")
    read_encryption_config(text, f"{node.name}:{path}")
    return text


async def _config_at(turn: Turn, place: Place) -> str:
    keys = await turn.keys()
    text = with_key(keys[_CONFIG], keys[_KEY], place)
    redact_file(text)  # So that its secrets are known, should an API server's log quote them.
    return text


async def _require_unedited(turn: Turn, node: Node, own: str) -> None:
    """Each stage writes the whole file. That would lose a key that was added by hand meanwhile."""
    texts = [await _config_at(turn, place) for place in get_args(Place)]
    *known, present = (read_encryption_config(text, node.name).keyring for text in (*texts, own))
    if present not in known:
        raise RefusedError(
            f"{node.name}:{_path_on(node)} has other keys or resources than this rotation gave it. "
            "Take that edit back, and make it again when the rotation has ended."
        )


async def _want(place: Place, turn: Turn, node: Node) -> Change:
    created, manifest = turn.rotation.facts.get("creates"), layout.path_of(APISERVER)
    path = created or _path_on(node)
    present = await config_files(
        turn.run.access.host(node), {path, _path_on(node) or path, manifest}
    )
    own = _config_in(present, node)
    await _require_unedited(turn, node, own)
    wanted: dict[str, str | None] = {path: with_own_comments(await _config_at(turn, place), own)}
    if created and (place == "absent") == bool(_path_on(node)):
        flag = {ENCRYPTION_FLAG: None if place == "absent" else path}
        wanted[manifest] = with_flags(present[manifest].data.decode(), APISERVER, flag)
    if created and place == "absent":
        wanted[path] = None
    return Change(present, wanted)


async def _rewrite(turn: Turn) -> str:
    old, new = [
        read_encryption_config(await _config_at(turn, place), "the encryption config").keyring
        for place in ("absent", "first")
    ]

    def is_covered(resource: str) -> bool:
        return keys_for(old, resource)[0] != keys_for(new, resource)[0]

    return f"{await rewrite(turn.run.access.api, is_covered):,} object(s) are written again"


async def _verify(turn: Turn) -> str:
    run = turn.run
    places: tuple[Place, Place] = ("first", "absent" if turn.rotation.aborted else "alone")
    both, final = [read_encryption_config(await _config_at(turn, p), "config") for p in places]
    named = {name for name in both.keyring if "*" not in name}
    for resource in turn.rotation.facts["resources"].split(", "):
        used = await keys_in_use(run.access, run.control_planes[0], resource, named, [both])
        # Under a wildcard, etcd also shows what other entries cover, with keys of their own.
        going = set(keys_for(both.keyring, resource)) - set(keys_for(final.keyring, resource))
        if lost := sorted(set(map(str, used)) & set(map(str, going))):
            raise RefusedError(
                f"etcd still holds {resource} that were written with {listed(lost)}, so no key is "
                "dropped. They may belong to an API that is no longer served. Serve it again, or "
                "delete them from etcd."
            )
    return "etcd needs only the keys that stay"


async def _store_flag(turn: Turn) -> str:
    assignment = f"{_SETTING}={turn.rotation.facts['creates']}"
    await store_settings(turn.run, lambda now: settings.assign(now, [assignment]))
    return "kubeadm-config has the flag"
