"""What one command has hidden so far, and the key that its markers are made with."""

import hmac
import json
import re
import secrets
from contextvars import ContextVar
from typing import Any

MARKER = re.compile(r"redacted-[0-9a-f]{12}")

_SHORTEST = 4
"""A shorter secret is not looked for in messages."""
_WORD = re.compile(r"\w+(?:[.-]\w+)*")
_WORD_START = re.compile(r"(?<![^\W_])\S")
_PIECE = re.compile(r"\w[\w+/~.-]{6,}\w")


class Vault:
    """Makes markers, and remembers each secret so as to find it again where a message quotes it."""

    def __init__(self) -> None:
        self.key = secrets.token_bytes(32)
        """Random until a cluster or a snapshot is read."""
        self.shows_secrets = False
        """Whether a terminal gets the secrets in place of their markers."""
        self.safe_digests: dict[str, str] = {}
        """By the digest of each file that was seen, the digest of its redacted text."""
        self._by_marker: dict[str, str] = {}
        self._quotable: dict[str, bool] = {}
        """Whether each counts anywhere. A word such as `warning` does only as a quoted value."""
        self._lengths: dict[str, set[int]] = {}
        """Those of the quotable secrets, by their first characters."""
        self._public: set[str] = set()

    def hide(self, secret: str) -> str:
        """Return the marker for a secret. Without the key, it confirms no guess."""
        if not secret or MARKER.fullmatch(secret):
            return secret
        marker = self._marker(secret)
        self.watch_for(secret)
        return marker

    def watch_for(self, secret: str) -> None:
        """Remember a secret, to hide it in messages.

        A program may quote it whole, escaped, or only the piece that it could not parse.
        """
        for piece in _PIECE.findall(secret):
            self._remember(piece, anywhere=_looks_random(piece))
        for text in (secret.strip(), json.dumps(secret)[1:-1]):
            is_plain_word = len(text) < 6 or (text.isalpha() and len(text) < 12)
            self._remember(text, anywhere=not is_plain_word)

    def declare_public(self, text: str) -> None:
        """Never hide the words of this text in messages.

        For example, a variable set to `kube-system` must not hide that namespace.
        """
        self._public.update(_WORD.findall(text))

    def without_secrets(self, message: str) -> str:
        """Return the message with a marker for each remembered secret that it quotes."""
        pieces, done = [], 0
        for word in _WORD_START.finditer(message) if self._quotable else ():
            if word.start() >= done and (secret := self._secret_at(message, word.start())):
                pieces += [message[done : word.start()], self._marker(secret)]
                done = word.start() + len(secret)
        return "".join([*pieces, message[done:]])

    def reveal(self, value: Any) -> Any:
        """Return text or plain data, with the secret for each marker that this command has made."""
        if isinstance(value, dict):
            return {key: self.reveal(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self.reveal, value))
        if isinstance(value, str):
            return MARKER.sub(lambda marker: self._by_marker.get(marker[0], marker[0]), value)
        return value

    def _marker(self, secret: str) -> str:
        digest = hmac.digest(self.key, secret.encode(errors="replace"), "sha256")
        marker = f"redacted-{digest.hex()[:12]}"
        self._by_marker[marker] = secret
        return marker

    def _remember(self, text: str, anywhere: bool) -> None:
        if len(text) >= _SHORTEST and not MARKER.fullmatch(text):
            self._quotable[text] = anywhere or self._quotable.get(text, False)
            self._lengths.setdefault(text[:_SHORTEST], set()).add(len(text))

    def _secret_at(self, message: str, start: int) -> str | None:
        """Return the longest secret that starts there."""
        is_value = message[start - 1 : start] in ("=", '"', "'")
        for length in sorted(self._lengths.get(message[start : start + _SHORTEST], ()))[::-1]:
            end = start + length
            text, following = message[start:end], message[end : end + 1]
            if text in self._quotable and not following.isalnum():
                words = _WORD.findall(text)
                is_public = words and self._public.issuperset(words)
                if (is_value or self._quotable[text]) and not is_public:
                    return text
        return None


_PROCESS_WIDE = Vault()
_current = ContextVar("vault", default=_PROCESS_WIDE)


def vault() -> Vault:
    """Return the vault of the running command."""
    return _current.get()


def open_vault() -> None:
    """Start afresh, for one command or one call of the Python API. Two clusters share no key."""
    _current.set(Vault())


def hide(secret: str) -> str:
    return vault().hide(secret)


def _looks_random(piece: str) -> bool:
    """Whether it mixes letters and digits, and is no path, version or host name."""
    is_mixed = any(map(str.isdigit, piece)) and any(map(str.isalpha, piece))
    return is_mixed and "." not in piece and piece.count("/") < 2
