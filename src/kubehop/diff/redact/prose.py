"""Secrets in free text: messages, log lines, and what other programs print."""

import re

from kubehop.diff.redact.vault import hide, vault

_URL = re.compile(r"(?<=://)(?:(?!,[\w.=-]{1,300}://)[^\s\"<>])+")
_CREDENTIAL = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)"
    r"|(?<=\bBearer )[\w.~+/=-]{16,}"
    r"|(?<![\w-])eyJ[\w-]{8,}\.eyJ[\w-]+\.[\w-]+"  # A JWT.
    r"|(?<![\w./-])[a-z0-9]{6}\.(?=[a-z]*[0-9])[a-z0-9]{16}(?![\w/-]|\.\w)",  # A bootstrap token.
    re.DOTALL,
)
# A hook or a program may print a secret that kubehop has never read. Only its name gives it away.
_SECRET_WORD = r"(?:token|passw(?:or)?d|passphrase|secret|(?:api|access|private|certificate).?key)"
_NAMED_SECRET = re.compile(
    rf"""(?P<lead> (?: (?:{_SECRET_WORD}|[_-]pass)=
                     | (?<![\w-])--[\w-]{{0,60}}{_SECRET_WORD}\ (?![a-z]{{1,5}}\b|-)
                     | (?:(?<![\w/-])\w{{0,60}}{_SECRET_WORD}|key-data)["']?:\ +
                   ) ["']? )
        (?P<secret> (?!(?:true|false|null)\b) [^\s"'{{\[(] [^\s"'`]* )""",
    re.IGNORECASE | re.VERBOSE,
)
_PROXY = re.compile(r"(?i)(?P<lead>_proxy=[\"']?+)(?!\w+://)(?P<address>[^\s\"]+)")
_SHORT_DIGEST = re.compile(r"(?<!@)\bsha256:[0-9a-f]{8,}")
_PUNCTUATION = ".,:;)'`"


def redact(text: str) -> str:
    """Hide in free text the secrets that kubehop has read, and anything that looks like one."""
    text = redact_shapes(text)
    text = _PROXY.sub(lambda proxy: proxy["lead"] + redact_address(proxy["address"]), text)
    text = _SHORT_DIGEST.sub(lambda digest: hide(digest[0]), text)
    text = vault().without_secrets(text)
    return _NAMED_SECRET.sub(lambda named: named["lead"] + _hide_word(named["secret"]), text)


def redact_shapes(text: str) -> str:
    """Hide keys, tokens, and the logins and queries of URLs. These are secret anywhere."""
    text = _CREDENTIAL.sub(lambda credential: hide(credential[0]), text)
    return _URL.sub(lambda url: redact_address(url[0]), text)


def redact_address(address: str) -> str:
    """Hide the login and the query in what follows a URL's scheme.

    A password may hold any character, so the last `@` ends the login.
    """
    login, at, place = address.rpartition("@")
    if "?" in login and "/" in login:  # The `@` may as well be part of the query.
        return _hide_word(address)
    if place.startswith("sha256:"):  # An image.
        login, at, place = "", "", address
    vault().watch_for(login.partition(":")[2])
    path, mark, query = place.partition("?")
    return f"{hide(login)}{at}{path}{mark}{_hide_word(query)}"


def _hide_word(word: str) -> str:
    """Hide a word, but not the full stop or bracket after it."""
    secret = word.rstrip(_PUNCTUATION)
    return hide(secret) + word[len(secret) :]
