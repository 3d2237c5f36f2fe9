"""Check a program's arguments against their types, before anything is changed with them."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from kubehop.errors import InputError
from kubehop.files.patches import read_patches
from kubehop.model.events import Listener, ignore
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.request import Request
from kubehop.model.value import from_json, to_json
from kubehop.observe.connection import Connection

Options = TypeVar("Options", Connection, Limits)
Subject = TypeVar("Subject")


def checked(options: Options) -> Options:
    """Return a copy whose fields have their declared types. Text counts as a path."""
    with _naming(type(options)):
        return msgspec.convert(vars(options), type(options), dec_hook=_path)


def checked_request(request: Request) -> Request:
    """Return a copy whose fields have their declared types. Text counts as a version."""
    with _naming(Request):
        return from_json(to_json(request), Request)


def checked_names(argument: str, names: tuple[str, ...]) -> tuple[str, ...]:
    """Return the names as a tuple. One plain string would pass for a row of letters."""
    try:
        return msgspec.convert(names, tuple[str, ...])
    except msgspec.ValidationError:
        raise InputError(
            f'`{argument}` takes several names, not {names!r}. Write {argument}=("NAME",).'
        ) from None


def answer_of(approve: Callable[[Subject], bool], subject: Subject) -> bool:
    """Ask `approve`. A coroutine is true, so an async function's no would count as yes."""
    if callable(approve):
        answer = approve(subject)
        if not inspect.iscoroutine(answer):
            return answer
        answer.close()
    raise InputError("`approve` must be a plain function that returns True or False.")


def patches_in(folder: Path | None, listener: Listener = ignore) -> dict[str, str]:
    """Read a folder of kubeadm patches. Text counts as a path."""
    return read_patches(None if folder is None else Path(folder), listener)


def _path(kind: type, value: object) -> object:
    return Path(value) if kind is Path and isinstance(value, str) else value


@contextmanager
def _naming(kind: type) -> Iterator[None]:
    try:
        yield
    except (msgspec.ValidationError, NotImplementedError) as error:
        raise InputError(f"`{kind.__name__}` has a wrong field: {error}. Correct it.") from None
