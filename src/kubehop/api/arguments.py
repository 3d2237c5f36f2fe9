"""Check a program's arguments against their types, before anything is changed with them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from kubehop.errors import InputError
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.request import Request
from kubehop.model.value import from_json, to_json
from kubehop.observe.connection import Connection

Options = TypeVar("Options", Connection, Limits)


def checked(options: Options) -> Options:
    """Return a copy whose fields have their declared types. Text counts as a path."""
    with _naming(type(options)):
        return msgspec.convert(vars(options), type(options), dec_hook=_path)


def checked_request(request: Request) -> Request:
    """Return a copy whose fields have their declared types. Text counts as a version."""
    with _naming(Request):
        return from_json(to_json(request), Request)


def _path(kind: type, value: object) -> object:
    return Path(value) if kind is Path and isinstance(value, str) else value


@contextmanager
def _naming(kind: type) -> Iterator[None]:
    try:
        yield
    except (msgspec.ValidationError, NotImplementedError) as error:
        raise InputError(f"`{kind.__name__}` has a wrong field: {error}. Correct it.") from None
