"""Documents as text in which only meaning shows."""

import difflib

from kubehop import yamlio
from kubehop.diff.shapes.kinds import shape_of
from kubehop.model.value import Document


def canonical(document: Document) -> str:
    """Write a document's meaning as YAML. It is for reading: Kubernetes would not accept it."""
    meaning = shape_of(document).meaning(document)
    return yamlio.dump(meaning) if meaning else ""


def unified(old: Document, new: Document, old_name: str, new_name: str) -> str:
    """Return a unified diff of the canonical texts. Empty when the documents mean the same."""
    before, after = (canonical(document).splitlines(keepends=True) for document in (old, new))
    return "".join(difflib.unified_diff(before, after, old_name, new_name))
