"""kubehop.yaml: the command line's options, for a folder that belongs to one cluster."""

import difflib
import re
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from kubehop import yamlio
from kubehop.cli.options.shared import DEFAULTS, NAMES, Options
from kubehop.errors import InputError

FORMAT = 1
MAX_KEYS = 100

_FIELDS = {name.replace("_", ""): name for name in sorted(NAMES - {"config"})}


def read_options(path: Path) -> Options:
    """Read a file of options, and name every mistake in it with its line.

    Keys may be written as `ssh-config`, `ssh_config` or `sshConfig`. Paths start at the file.
    """
    text = yamlio.read_text(path)
    documents = yamlio.load_all(text, str(path), strict=True)
    written = yamlio.load(text, str(path)) if documents else {}
    if "kind" in written:
        raise InputError(f"{path} is no kubehop.yaml. Pass a kubeadm file with --upgrade-config.")
    if len(written) > MAX_KEYS:
        raise InputError(f"{path} has over {MAX_KEYS} keys. Check that it is a kubehop.yaml.")
    if written.pop("format", FORMAT) not in (FORMAT, str(FORMAT)):
        raise InputError(f"{path} is not of format {FORMAT}. Use the kubehop that it was made for.")

    values: dict[str, Any] = {}
    keys: dict[str, str] = {}
    problems = []
    for key, value in written.items():
        # YAML 1.1 reads a bare `yes` as true, even as a key.
        plain = "yes" if key in (True, "true") else re.sub("[-_]", "", str(key)).lower()
        name = _FIELDS.get(plain)
        if name in keys:
            problems.append(
                f"{_at(path, text, key)}: {key} and {keys[name]} are the same option. Keep one."
            )
        elif name:
            keys[name] = str(key)
            values |= {} if value is None else {name: _as_field(name, value, path.parent)}
        else:
            close = difflib.get_close_matches(plain, _FIELDS, 1)
            hint = f"Did you mean {_FIELDS[close[0]].replace('_', '-')}?" if close else "Remove it."
            problems.append(f"{_at(path, text, key)}: there is no option {key!r}. {hint}")
    try:
        options = TypeAdapter(Options).validate_python(values)
    except ValidationError as error:
        for each in error.errors():
            key = keys[str(each["loc"][0])]
            hint = "Put it in quotes." if isinstance(each["input"], int | float) else "Correct it."
            problems.append(f"{_at(path, text, key)}: {key}: {each['msg']}. {hint}")
    if problems:
        raise InputError("\n".join(problems))
    return options


def _as_field(name: str, value: object, folder: Path) -> object:
    """Bring a YAML value to its field's type, such as one word to a list of one."""
    if isinstance(getattr(DEFAULTS, name), tuple) and not isinstance(value, list):
        return [value]
    if (name.startswith("max_") or name.endswith(("_timeout", "_estimate"))) and type(value) is int:
        return str(value)
    if name in ("workers", "output", "transport") and isinstance(value, str):
        return value.lower()
    is_path = "Path" in str(Options.__annotations__[name])
    if isinstance(value, str) and (is_path or (name == "binaries" and "://" not in value)):
        return str(folder / (Path.home() / value[2:] if value.startswith("~/") else value))
    return value


def _at(path: Path, text: str, key: object) -> str:
    """Name the file, and the key's line if it can be found."""
    match = re.search(rf"(?m)^[ {{\"']*{re.escape(str(key))}[ \"']*:", text)
    return f"{path}, line {text.count(chr(10), 0, match.end()) + 1}" if match else str(path)
