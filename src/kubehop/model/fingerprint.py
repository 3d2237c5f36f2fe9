"""Tell contents apart without keeping anything by which a guess at one could be checked."""

import hmac
import secrets

_KEY = secrets.token_bytes()


def fingerprint(content: str) -> str:
    """Equal for equal contents, within this process only."""
    return hmac.new(_KEY, content.encode(), "sha256").hexdigest()[:16]
