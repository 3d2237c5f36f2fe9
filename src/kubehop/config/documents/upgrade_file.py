"""kubeadm's UpgradeConfiguration: each field is honoured, or refused by name."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from kubehop.config.documents.mistakes import raise_all
from kubehop.config.documents.validate import read_config
from kubehop.config.meaning import meaning
from kubehop.config.schema import field_at
from kubehop.errors import InputError
from kubehop.model.value import Document
from kubehop.model.version import Version

_KIND = "UpgradeConfiguration"
_SWITCHES = {"etcdUpgrade": "control-plane/etcd", "certificateRenewal": "control-plane/certs"}
_NO_PRERELEASES = "kubehop upgrades only to final releases. Remove it."
_OWN_TIMEOUTS = "kubehop has its own time limits. Remove it."

_ADVICE = {
    "allowExperimentalUpgrades": _NO_PRERELEASES,
    "allowRCUpgrades": _NO_PRERELEASES,
    "dryRun": "Remove it, and run `kubehop upgrade plan`.",
    "forceUpgrade": "Remove it, and pass --yes and --waive CHECK.",
    "imagePullPolicy": (
        "kubehop pulls the images that a node lacks, unless stage/images is skipped. Remove it."
    ),
    "printConfig": "Remove it, and run `kubehop config get`.",
}
"""What to do in place of a field that kubehop cannot honour."""


@dataclass(frozen=True)
class UpgradeFile:
    """What the file asks for. The sections add up, since kubehop treats all nodes alike."""

    skips: tuple[str, ...]
    waivers: tuple[str, ...]
    notes: tuple[str, ...]
    """What is not used, and does not stop the upgrade."""


def read_upgrade_file(text: str, source: str, target: Version, *, has_patches: bool) -> UpgradeFile:
    """Read an UpgradeConfiguration. One InputError names every field that kubehop cannot honour."""
    documents = {document["kind"]: document for document in read_config(text, source)}
    if not (document := documents.pop(_KIND, None)):
        raise InputError(
            f"{source} has no {_KIND}. Add one, or name the phases with --skip-phases."
        )
    skips: list[str] = []
    waivers: list[str] = []
    notes = [
        f"its {kind} is not used. `kubehop config apply` changes settings" for kind in documents
    ]
    problems = list(_contradictions(document))
    for path, name, value in _fields(document):
        if name == "skipPhases":
            skips += [phase.strip().lower() for phase in value]
        elif name in _SWITCHES:
            if not value:
                skips.append(_SWITCHES[name])
        elif name == "ignorePreflightErrors" and "all" not in map(str.lower, value):
            waivers += value
        elif name == "patches" and has_patches:
            notes.append(f"--patches takes the place of {path}")
        elif problem := _problem(path, value, target):
            problems.append(f"{path} {problem}")
    raise_all([f"{source}: {problem}" for problem in problems])
    return UpgradeFile(tuple(dict.fromkeys(skips)), tuple(dict.fromkeys(waivers)), tuple(notes))


def _fields(document: Document) -> Iterator[tuple[str, str, Any]]:
    """Yield the path, name and value of each field that is set."""
    for section, fields in document.items():
        for name, value in fields.items() if isinstance(fields, dict) else ():
            if value is not None:
                yield f"{section}.{name}", name, value


def _contradictions(document: Document) -> Iterator[str]:
    for switch in _SWITCHES:
        paths = {value: path for path, name, value in _fields(document) if name == switch}
        if len(paths) > 1:
            yield (
                f"{paths[False]} is false and {paths[True]} is true. kubehop treats all "
                "control-plane nodes alike. Make them equal."
            )


def _problem(path: str, value: Any, target: Version) -> str | None:
    """Say why a field cannot be honoured. None if it can, or if it is at kubeadm's default."""
    section, _, name = path.partition(".")
    match name:
        case "kubernetesVersion":
            if not value or Version.reported(value) == target:
                return None
            return f"is {value}, and the upgrade is to {target}. Make them equal, or remove it."
        case "patches":
            if not (directory := value.get("directory")):
                return None
            return (
                f"names {directory}, a folder on the nodes. Copy that folder to this machine, and "
                "pass it with --patches."
            )
        case "ignorePreflightErrors":
            return "has `all`, and there is no waiver for everything. Name each check."
    if meaning(value, field_at(_KIND, path)) is None:
        return None
    advice = _OWN_TIMEOUTS if section == "timeouts" else _ADVICE.get(name, "Remove it.")
    return f"cannot be honoured. {advice}"
