"""CoreDNS's Corefile: telling one from YAML, and carrying it among YAML documents."""

import re

from kubehop.model.value import Document

TOKEN = re.compile(r'\n|#.*|"(?:\\.|[^"\\])*"?|[^\s#]+')
"""A line break, a comment, a quoted text or a word."""
_QUOTES_AND_COMMENTS = re.compile(r'"(?:\\.|[^"\\])*"|#.*')


def is_corefile(text: str) -> bool:
    """Whether the text opens with a server block or a snippet, perhaps after imports."""
    lines = (line.strip() for line in _QUOTES_AND_COMMENTS.sub("", text).splitlines())
    first = next((line for line in lines if line and not line.startswith("import ")), "")
    return first.endswith("{") and not first.startswith(("{", "[", "-")) and ": " not in first


def corefile_problem(text: str) -> str | None:
    """Say what is wrong with it, in words that follow "The Corefile". None if nothing is."""
    code = _QUOTES_AND_COMMENTS.sub("", text)
    if not code.strip():
        return "is empty. Give it a server block such as `.:53 { ... }`."
    opened, closed = code.count("{"), code.count("}")
    if opened != closed:
        return f"opens {opened} braces and closes {closed}. Make them match."
    return None


def as_config_map(corefile: str) -> Document:
    """Wrap a Corefile in the coredns ConfigMap."""
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "coredns", "namespace": "kube-system"},
        "data": {"Corefile": corefile},
    }
