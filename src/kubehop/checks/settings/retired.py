"""Which of a component's settings a release has retired, as far as `releases` knows."""

from collections.abc import Iterable, Iterator, Mapping

from kubehop.model.layout import APISERVER
from kubehop.model.value import Document
from kubehop.model.version import Version
from kubehop.releases.catalog import removals

GATES_FLAG = "--feature-gates"
_ADMISSION = ("--enable-admission-plugins", "--disable-admission-plugins", "--admission-control")


def entries(values: Iterable[str]) -> dict[str, str]:
    """Split all values of a flag such as `--feature-gates=A=true,B=false` into its items."""
    items = (item.partition("=") for value in values for item in value.split(","))
    return {name.strip(): setting.strip() for name, _, setting in items if name.strip()}


def retired_flag(binary: str, name: str, values: Iterable[str], version: Version) -> str | None:
    """Say why the binary would reject that flag under `--version`, or return None."""
    if name == GATES_FLAG:
        reasons = (retired_gate(gate, on, version) for gate, on in entries(values).items())
        return " ".join(filter(None, reasons)) or None
    for series, removed in removals(version):
        if name in removed.flags_of(binary):
            return f"the flag was removed in {series}."
    return None


def retired_gate(gate: str, on: str, version: Version) -> str | None:
    """Say why that release rejects the gate with the value `on`, or return None."""
    name, enabled = gate.removeprefix("kube:"), on.lower() in ("true", "t", "1")
    reason = None
    for series, removed in removals(version):
        if name in removed.gates:
            return f"{gate} was removed in {series}."
        if removed.forbids(name, enabled):
            reason = f"{gate} is locked to {str(not enabled).lower()} from {series}."
    return reason


def retired_entries(
    binary: str, flags: Mapping[str, Iterable[str]], version: Version
) -> Iterator[tuple[str, str, str]]:
    """Yield the flag, entry and reason for what passes `--version` but fails a real start."""
    if binary != APISERVER:
        return
    for series, removed in removals(version):
        for name in _ADMISSION:
            for plugin in entries(flags.get(name, ())):
                if plugin in removed.admission_plugins:
                    yield name, plugin, f"that admission plugin was removed in {series}."
        for key in entries(flags.get("--runtime-config", ())):
            if "/".join(key.split("/")[:2]) in removed.runtime_config:
                yield "--runtime-config", key, f"that API version is unknown from {series}."


def retired_values(component: str, config: Document, version: Version) -> Iterator[str]:
    """Yield each removed value in a config file, as `field: value`."""
    for _, removed in removals(version):
        for each in removed.values:
            held: object = config
            for key in each.field.split("."):
                held = held.get(key) if isinstance(held, dict) else None
            if each.component == component and held == each.value:
                yield f"{each.field}: {each.value}"
