"""Set flags in the text of a static pod's manifest."""

from collections.abc import Mapping

from kubehop import yamlio
from kubehop.diff.comments import with_comments
from kubehop.diff.pods import container
from kubehop.diff.shapes.argv import read_words, with_flag


def with_flags(text: str, part: str, values: Mapping[str, str | None]) -> str:
    """Return the manifest with these flags in `part`. None removes one. Comments stay."""
    manifest = yamlio.load(text, f"the manifest of {part}")
    own = container(manifest, part)
    key = "args" if own.get("args") else "command"
    words = read_words(list(map(str, own[key])))
    for name, value in values.items():
        words = with_flag(words, name, [] if value is None else [value])
    own[key] = [token for word in words for token in word.tokens]
    return with_comments(yamlio.dump(manifest), text).text
