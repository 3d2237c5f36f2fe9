"""kubeadm's UpgradeConfiguration: each field is honoured, or refused by name."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from kubehop.config.documents.mistakes import raise_all
from kubehop.config.documents.validate import read_config
from kubehop.errors import InputError
from kubehop.model.value import Document
from kubehop.model.version import Version

_KIND = "UpgradeConfiguration"
_SWITCHES = {"etcdUpgrade": "control-plane/etcd", "certificateRenewal": "control-plane/certs"}
_NO_PRERELEASES = "kubehop upgrades only to final releases. Remove it."
_OWN_TIMEOUTS = "kubehop does the waiting, by limits of its own. Remove it."

_UNSUPPORTED: dict[str, tuple[tuple[object, ...], str]] = {
    "allowExperimentalUpgrades": ((False,), _NO_PRERELEASES),
    "allowRCUpgrades": ((False,), _NO_PRERELEASES),
    "contextLines": ((0, 3), "Remove it."),
    "dryRun": ((False,), "Remove it, and run `kubehop upgrade plan`."),
    "forceUpgrade": ((False,), "Remove it, and pass --yes and --waive CHECK."),
    "imagePullPolicy": (
        ("", "IfNotPresent"),
        "kubehop pulls the images that a node lacks, unless stage/images is skipped. Remove it.",
    ),
    "imagePullSerial": ((True,), "Remove it."),
    "printConfig": ((False,), "Remove it, and run `kubehop config get`."),
    "controlPlaneComponentHealthCheck": (("4m", "4m0s"), _OWN_TIMEOUTS),
    "discovery": (("5m", "5m0s"), _OWN_TIMEOUTS),
    "etcdAPICall": (("2m", "2m0s"), _OWN_TIMEOUTS),
    "kubeletHealthCheck": (("4m", "4m0s"), _OWN_TIMEOUTS),
    "kubernetesAPICall": (("1m", "1m0s"), _OWN_TIMEOUTS),
    "tlsBootstrap": (("5m", "5m0s"), _OWN_TIMEOUTS),
    "upgradeManifests": (("5m", "5m0s"), _OWN_TIMEOUTS),
}
"""By field: the spellings of kubeadm's default, which ask for nothing, and the advice otherwise."""


@dataclass(frozen=True)
class UpgradeFile:
    """What the file asks for. The sections add up, since kubehop treats all nodes alike."""

    skips: tuple[str, ...]
    waivers: tuple[str, ...]
    notes: tuple[str, ...]
    """What is not used, and does not stop the upgrade."""


def read_upgrade_file(text: str, source: str, target: Version, *, has_patches: bool) -> UpgradeFile:
    """Raises one InputError with every field that kubehop cannot honour."""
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
            skips += [] if value else [_SWITCHES[name]]
        elif name == "ignorePreflightErrors" and "all" not in map(str.lower, value):
            waivers += value
        elif name == "patches" and has_patches:
            notes.append(f"--patches takes the place of {path}")
        elif problem := _problem(name, value, target):
            problems.append(f"{path} {problem}")
    raise_all([f"{source}: {problem}" for problem in problems])
    return UpgradeFile(tuple(dict.fromkeys(skips)), tuple(dict.fromkeys(waivers)), tuple(notes))


def _fields(document: Document) -> Iterator[tuple[str, str, Any]]:
    """The path, name and value of each field that is set."""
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


def _problem(name: str, value: Any, target: Version) -> str | None:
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
    defaults, advice = _UNSUPPORTED.get(name, ((), "Remove it."))
    return None if value in defaults else f"cannot be honoured. {advice}"
