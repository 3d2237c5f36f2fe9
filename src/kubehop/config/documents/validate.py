"""Read a user's config file, and report everything that is wrong with it at once."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from kubehop.config.convert import api_of
from kubehop.config.documents import written
from kubehop.config.documents.config_maps import NAMES, misplaced, settings_entry, unapplied_entries
from kubehop.config.documents.corefile import as_config_map, corefile_problem, is_corefile
from kubehop.config.documents.mistakes import Mistake, mistakes, quoted, raise_all, suggest
from kubehop.config.documents.written import Written
from kubehop.config.schema import API_VERSIONS, schema
from kubehop.errors import InputError
from kubehop.model.value import Document


def read_config(
    text: str,
    source: str,
    stored: Sequence[Document] = (),
    objects: Mapping[str, Document] | None = None,
) -> list[Document]:
    """Return the documents of a file, one of each kind at most.

    A ConfigMap gives the document that it holds. A Corefile, bare or not, comes back as the coredns
    ConfigMap. A mistake that a `stored` document has too is not the file's fault, and passes.
    Given the cluster's `objects`, all else that a ConfigMap holds must be as it is there.
    """
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    if is_corefile(text):
        if problem := corefile_problem(text):
            raise InputError(f"{source} {problem}")
        return [as_config_map(text)]
    inherited = {(each["kind"], mistake) for each in stored for mistake in _mistakes(each)}
    by_kind: dict[str, Document] = {}
    problems: list[str] = []
    for outer in written.documents(text, source):
        for entry in _unwrapped(outer, objects, problems):
            if problem := _unrecognised(entry):
                problems.append(problem)
                continue
            kind = entry.value["kind"]
            if kind in by_kind:
                problems.append(entry.says(f"a second {kind}. Merge the two."))
            by_kind[kind] = entry.value
            problems += [
                entry.at(*mistake.path).says(mistake)
                for mistake in _mistakes(entry.value)
                if (kind, mistake) not in inherited
            ]
    raise_all(problems)
    if not by_kind:
        raise InputError(f"{source} holds no configuration. Check that it is the right file.")
    return list(by_kind.values())


def _unwrapped(
    entry: Written, objects: Mapping[str, Document] | None, problems: list[str]
) -> Iterator[Written]:
    """Yield the documents inside a ConfigMap or a list of them, or else the entry itself."""
    match entry.value:
        case {"kind": "List" | "ConfigMapList", "items": list(items)}:
            for index in range(len(items)):
                yield from _unwrapped(entry.at("items", index), objects, problems)
        case {"kind": "ConfigMap"} if key := settings_entry(entry.value):
            if problem := misplaced(entry, key):
                problems.append(problem)
                return
            if objects is not None:
                problems += unapplied_entries(entry, objects)
            try:
                yield from _settings_in(entry, key)
            except InputError as error:
                problems.append(str(error))
        case _:
            yield entry


def _settings_in(config_map: Written, key: str) -> list[Written]:
    entry = config_map.at("data", key)
    if key == "Corefile":
        entries = {k: v for k, v in config_map.value.items() if k in ("data", "binaryData")}
        return [replace(config_map, value=as_config_map(entry.value) | entries)]
    return entry.embedded()


def _unrecognised(entry: Written) -> str | None:
    match entry.value:
        case {"kind": "ConfigMap", "data": {"Corefile": str()}}:
            return None
        case {"kind": "ConfigMap"}:
            keys = ", ".join(NAMES)
            return entry.says(f"this ConfigMap's data has none of {keys}. Remove it from the file.")
        case {"kind": str(kind)} if kind in API_VERSIONS:
            if entry.value.get("apiVersion") in API_VERSIONS[kind]:
                return None
            versions = " or ".join(reversed(API_VERSIONS[kind]))
            return entry.at("apiVersion").says(f"apiVersion must be {versions} for {kind}.")
        case {"kind": str(kind)}:
            hint = suggest(kind, API_VERSIONS, 0.85) or f"Use one of {', '.join(API_VERSIONS)}."
            return entry.at("kind").says(f"kind {quoted(kind)} is not known. {hint}")
    return entry.says(
        "expected a document with apiVersion and kind, such as ClusterConfiguration. "
        "Check that it is the right file."
    )


def _mistakes(document: Document) -> Iterator[Mistake]:
    kind = document["kind"]
    if kind == "ConfigMap":
        if problem := corefile_problem(document["data"]["Corefile"]):
            yield Mistake(("data", "Corefile"), problem)
        return
    fields = {name: value for name, value in document.items() if name not in ("apiVersion", "kind")}
    yield from mistakes(fields, schema(kind, api_of(document)))
    match fields:
        case {"etcd": {"local": dict(), "external": dict()}}:
            yield Mistake(("etcd",), "is both local and external. Remove one.")
