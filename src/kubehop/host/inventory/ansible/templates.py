"""Fill in a host's variables, each only when it is needed."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from ipaddress import ip_address
from pathlib import Path
from typing import Any

from jinja2 import TemplateError, UndefinedError

from kubehop.errors import InputError
from kubehop.host.inventory.ansible import sandbox
from kubehop.host.inventory.ansible.documents import PASS_THE_LIST, Unsafe, Unusable, usable
from kubehop.host.inventory.ansible.groups import Variables
from kubehop.model.value import Document

MAX_CHAIN = 20
MAX_LENGTH = 2**20

_OMIT = Unsafe("(omit)")
# If these were merely undefined, a `default` would give another result than in Ansible.
_ONLY_ANSIBLE_HAS = ("playbook_dir", "ansible_config_file", "ansible_inventory_sources", "vars")


class _Lazy(Mapping[Any, object]):
    """A mapping whose values are made on demand. An unused one may hold what kubehop refuses."""

    def __init__(self, keys: Collection[Any], make: Callable[[Any], object]) -> None:
        self._keys, self._make = keys, make

    def __getitem__(self, key: object) -> object:
        if key not in self._keys:
            raise KeyError(key)
        return self._make(key)

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[Any]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    def __str__(self) -> str:
        raise TemplateError("a mapping stands where text is needed")


class Templates:
    """The variables of an inventory's hosts, with their templates filled in."""

    def __init__(self, variables: Variables, path: Path) -> None:
        self._variables, self._path = variables, path
        self._written: dict[str, Document] = {}
        self._filled: dict[tuple[str, str], object] = {}
        self._open: list[tuple[str, str]] = []
        self._for_all = {
            "groups": _Lazy(variables.members, variables.members.get),
            "hostvars": _Lazy(variables.hosts, self._names),
            "omit": _OMIT,
            **{
                name: Unusable(
                    f"{path}: a template uses {name}, which only Ansible has. "
                    "Use inventory_dir for a path, or write the value out."
                )
                for name in _ONLY_ANSIBLE_HAS
            },
        }

    def text(self, host: str, name: str) -> str | None:
        """Return a variable that must be text or a number, or None if it is not set."""
        place = f"{self._path}, host {host!r}: {name}"
        if name not in self._of(host):
            return None
        try:
            value = self._value(host, name)
            if value is None or value is _OMIT:
                return None
            if not isinstance(value, str | int | float | sandbox.Undefined):
                raise InputError(f"{place} must be text or a number. Correct it.")
            return str(value).strip()
        except UndefinedError as error:
            advice = "Define it in the inventory, or write the value out."
            if vaults := self._variables.vaults(host):
                advice = f"It may be in the vault {vaults[0]}. {PASS_THE_LIST}"
            raise InputError(f"{place} is a template, and {error}. {advice}") from None
        except InputError:
            raise
        except Exception as error:  # An expression can fail in any way that Python can.
            cause = str(error).rstrip(".") or type(error).__name__
            raise InputError(
                f"{place} is a template that kubehop cannot fill in: {cause}. Write the value out."
            ) from None

    def _of(self, host: str) -> Document:
        if host not in self._written:
            own = self._variables.of(host)
            # A name in another letter case counts, unless the one that Ansible reads is set too.
            lower = {k.lower(): v for k, v in own.items() if isinstance(k, str) and not k.islower()}
            self._written[host] = sandbox.FUNCTIONS | lower | own | self._set_by_ansible(host)
        return self._written[host]

    def _set_by_ansible(self, host: str) -> Document:
        source = self._variables.hosts[host].source
        file = Path(os.path.abspath(source))  # noqa: PTH100 (Ansible follows no link here.)
        return {
            "inventory_hostname": Unsafe(host),
            "inventory_hostname_short": Unsafe(host if _is_address(host) else host.split(".")[0]),
            "inventory_file": Unsafe(file),
            "inventory_dir": Unsafe(file.parent),
            "group_names": [Unsafe(name) for name in self._variables.group_names(host)],
            **self._for_all,
        }

    def _names(self, host: str) -> Mapping[str, object]:
        return _Lazy(self._of(host), lambda name: self._value(host, name))

    def _value(self, host: str, name: str) -> object:
        key = (host, name)
        if key in self._filled:
            return self._filled[key]
        if key in self._open:
            raise TemplateError(f"{name} needs its own value")
        if len(self._open) > MAX_CHAIN:
            raise TemplateError(f"variables name each other over {MAX_CHAIN} levels deep")
        self._open.append(key)
        try:
            self._filled[key] = self._fill(host, self._of(host)[name])
        finally:
            self._open.pop()
        return self._filled[key]

    def _fill(self, host: str, value: object) -> object:
        if isinstance(value, dict):
            return _Lazy(value, lambda key: self._fill(host, value[key]))
        if isinstance(value, list | tuple):
            return [self._fill(host, item) for item in value]
        if not isinstance(value, str) or isinstance(value, Unsafe) or not _is_template(value):
            return usable(value)
        try:
            filled = sandbox.evaluate(value, self._names(host))
            if isinstance(filled, Iterator):  # As from the filter `map`. It can be read only once.
                filled = list(filled)
            if len(repr(filled)) > MAX_LENGTH:
                raise TemplateError(f"a value grows to over {MAX_LENGTH // 2**20} MiB")
        except UndefinedError as error:  # A `default` further up may still replace it.
            return sandbox.Undefined(hint=str(error))
        return filled


def _is_template(text: str) -> bool:
    return "{{" in text or "{%" in text or "{#" in text


def _is_address(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True
