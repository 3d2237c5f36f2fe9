"""Replace every value that is not known to be harmless by a marker. See docs/secrets.md.

Equal values get equal markers, so a diff stays true. Redacting twice changes nothing.
"""

from kubehop.diff.redact.documents import redact_difference, redact_document
from kubehop.diff.redact.files import redact_file, redact_patch
from kubehop.diff.redact.prose import redact
from kubehop.diff.redact.words import redact_argv, redact_comment

__all__ = [
    "redact",
    "redact_argv",
    "redact_comment",
    "redact_difference",
    "redact_document",
    "redact_file",
    "redact_patch",
]
