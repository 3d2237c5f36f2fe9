"""Fetch from a node the files that are needed, and those that they name in turn."""

from collections.abc import Awaitable, Callable, Collection, Iterable

from kubehop.errors import RefusedError
from kubehop.model.planning.restore import Files, Need, SavedFile

_ROUNDS = 10


async def with_needed_files(
    files: Files,
    needs_of: Callable[[Files], Iterable[Need]],
    fetch: Callable[[Collection[str]], Awaitable[Files]],
) -> dict[str, SavedFile]:
    """Add to `files` until every need has been asked for. What they hold already stays."""
    known, asked = dict(files), set[str]()
    for _ in range(_ROUNDS):
        needs = [need for need in needs_of(known) if need.role != "host"]
        paths = {f"{need.path}/" if need.role == "folder" else need.path for need in needs}
        if not (paths := paths - asked - known.keys()):
            return known
        asked |= paths
        fetched = await fetch(sorted(paths))
        for path, file in fetched.items():
            if path.isprintable() and any(need.covers(path) for need in needs):
                known.setdefault(path, file)
    raise RefusedError(
        f"A node's files name one another over {_ROUNDS} levels deep, down to {min(paths)!r}. "
        "Check that file."
    )
