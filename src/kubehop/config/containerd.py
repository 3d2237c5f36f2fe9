"""containerd's config: what a newer version has removed, and what must be said to stay the same."""

from collections.abc import Iterator, Mapping
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from kubehop.errors import InputError

_REMOVED_KEYS = (
    *("systemd_cgroup", "default_runtime", "untrusted_workload_runtime"),
    *("runtime_engine", "runtime_root"),
)
_REMOVED_VALUES = ("io.containerd.runtime.v1.linux", "io.containerd.runc.v1", "aufs")
_IMAGES_PLUGIN = {1: "cri", 2: "io.containerd.grpc.v1.cri"}


def removed_in_2(text: str, source: str) -> list[str]:
    """List the settings in use that containerd 2 no longer has."""
    return list(dict.fromkeys(_removed(_parsed(text, source).unwrap())))


def names_plugins_briefly(text: str, source: str) -> bool:
    """Whether it is of version 1 and names a plugin, which then has a short name such as `cri`."""
    config = _parsed(text, source)
    named = any(config.get(key) for key in ("plugins", "disabled_plugins", "required_plugins"))
    return named and config.get("version", 1) == 1


def keeping(text: str, source: str, pause: str) -> str:
    """Return the config with the defaults spelled out that a newer version changes.

    It keeps its own version, which a newer containerd converts in memory. So the old one can
    still read it. An imported file overrules what is added here.
    """
    config = _parsed(text, source)
    if "version" not in config and not names_plugins_briefly(text, source):
        config = _parsed("version = 2\n" + text.removeprefix("\ufeff"), source)
    version = int(config.get("version", 1))
    plugin = _IMAGES_PLUGIN.get(version, "io.containerd.cri.v1.images")
    own = config.unwrap().get("plugins", {}).get(plugin, {})
    pinned = ("pinned_images", "sandbox") if version > 2 else ("sandbox_image",)
    wanted = {}
    if pause and pinned[0] not in own:
        wanted[pinned] = pause
    registry = own.get("registry", {})
    if registry.get("mirrors") and "config_path" not in registry:
        wanted["registry", "config_path"] = ""  # From 2.2 its default conflicts with `mirrors`.
    for (*tables, key), value in wanted.items():
        holder: Any = config
        for name in ("plugins", plugin, *tables):
            holder = holder.setdefault(name, tomlkit.table())
        holder[key] = value
    return tomlkit.dumps(config) if wanted else text


def _removed(table: Mapping[str, Any]) -> Iterator[str]:
    for key, value in table.items():
        if key in _REMOVED_KEYS and _is_set(value):
            yield key
        elif key in ("runtime_type", "snapshotter") and value in _REMOVED_VALUES:
            yield f"{key} = {value}"
        elif isinstance(value, dict):
            yield from _removed(value)


def _is_set(value: object) -> bool:
    """`containerd config default` has written them all, with empty values."""
    return any(map(_is_set, value.values())) if isinstance(value, dict) else bool(value)


def _parsed(text: str, source: str) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(text.removeprefix("\ufeff"))
    except (TOMLKitError, RecursionError) as error:
        raise InputError(f"{source} is not TOML: {error}. Correct it.") from None
