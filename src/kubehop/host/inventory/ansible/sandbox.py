"""Jinja's sandbox, with the part of Ansible's template language that connection variables use."""

import os
import re
import shlex
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from jinja2 import ChainableUndefined, StrictUndefined, Template, TemplateError, nodes
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from kubehop.host.ssh.options import home_path

# With these, a short template can run for ever or read other files.
_REFUSED = {
    nodes.For: "a loop",
    nodes.Macro: "a macro",
    nodes.CallBlock: "a macro",
    nodes.Pow: "the operator **",
    nodes.Block: "a block",
    nodes.Extends: "another file",
    nodes.Include: "another file",
    nodes.Import: "another file",
    nodes.FromImport: "another file",
}


class Undefined(ChainableUndefined, StrictUndefined):
    """Fails when it is used, but `a.b | default(1)` works where `a` is not defined."""

    __slots__ = ()
    __repr__ = StrictUndefined._fail_with_undefined_error  # Or a list would print it.

    @property
    def _undefined_message(self) -> str:
        return self._undefined_hint or f"{self._undefined_name!r} is not defined"


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset("*")

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if not (isinstance(left, int | float) and isinstance(right, int | float)):
            raise TemplateError("kubehop multiplies only numbers")
        return left * right


def evaluate(template: str, names: Mapping[str, object]) -> object:
    """Fill in a template. One that is a single `{{ expression }}` keeps its type."""
    compiled, is_expression = _compile(template)
    # A shared mapping is not copied, so only the names that the template uses are looked up.
    module = compiled.make_module(names, shared=True)  # type: ignore[arg-type]
    return getattr(module, _RESULT) if is_expression else str(module)


def _query(plugin: str, *names: str, default: object = "") -> list[object]:
    """Read environment variables. No other lookup is run."""
    if plugin not in ("env", "ansible.builtin.env"):
        raise TemplateError(f"kubehop runs only the lookup 'env', not {plugin!r}")
    return [os.environ.get(name, default) for name in names]


def _lookup(plugin: str, *names: str, default: object = "") -> object:
    values = _query(plugin, *names, default=default)
    return values[0] if len(values) == 1 else ",".join(map(str, values))


@lru_cache(maxsize=256)  # Thousands of hosts share a few templates.
def _compile(template: str) -> tuple[Template, bool]:
    tree = _SANDBOX.parse(_with_plain_backslashes(template))
    for kind, name in _REFUSED.items():
        if tree.find(kind):
            raise TemplateError(f"it uses {name}")
    for call in tree.find_all(nodes.Call):
        if isinstance(call.node, nodes.Name) and call.node.name not in FUNCTIONS:
            raise TemplateError(f"kubehop has no function {call.node.name!r}")
    match tree.body:
        case [nodes.Output(nodes=[expression])]:
            assignment = nodes.Assign(nodes.Name(_RESULT, "store"), expression, lineno=1)
            return _SANDBOX.from_string(nodes.Template([assignment], lineno=1)), True
    return _SANDBOX.from_string(tree), False


def _with_plain_backslashes(template: str) -> str:
    r"""Keep Jinja from reading `'\1'` between double braces as an escape. Ansible does not."""
    parts, in_braces = [], False
    for _, kind, text in _SANDBOX.lex(template):
        if kind in ("variable_begin", "variable_end"):
            in_braces = kind == "variable_begin"
        parts.append(text.replace("\\", "\\\\") if in_braces and kind == "string" else text)
    return "".join(parts)


def _extract(key: object, container: object, more: object = ()) -> object:
    for step in (key, *(more if isinstance(more, list | tuple) else [more])):
        container = _SANDBOX.getitem(container, step)
    return container


def _mandatory(value: object, msg: str = "") -> object:
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    return value


def _regex_replace(text: object, pattern: str, replacement: str = "") -> str:
    return re.sub(pattern, replacement, str(text))


FUNCTIONS: dict[str, object] = {"lookup": _lookup, "query": _query, "q": _query}
_RESULT = "kubehop_result"
_FILTERS: dict[str, Callable[..., object]] = {
    "basename": lambda path: os.path.basename(str(path)),  # noqa: PTH119
    "bool": lambda value: str(value).lower() in ("1", "on", "true", "yes"),
    "dirname": lambda path: os.path.dirname(str(path)),  # noqa: PTH120
    "expanduser": lambda path: str(home_path(str(path))),
    "extract": _extract,
    "mandatory": _mandatory,
    "quote": lambda text: shlex.quote(str(text)),
    "realpath": lambda path: os.path.realpath(str(path)),
    "regex_replace": _regex_replace,
    "split": lambda text, *how: str(text).split(*how),
    "ternary": lambda condition, if_true, if_false: if_true if condition else if_false,
}
_SANDBOX = _Sandbox(
    undefined=Undefined,
    trim_blocks=True,
    keep_trailing_newline=True,
    finalize=lambda value: "" if value is None else value,
)
del _SANDBOX.filters["random"]  # Ansible's is another, and each run must reach the same host.
_SANDBOX.filters |= _FILTERS
_SANDBOX.filters |= {f"ansible.builtin.{name}": run for name, run in _FILTERS.items()}
