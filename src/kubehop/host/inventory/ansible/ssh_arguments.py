"""Turn ssh's command-line arguments into ssh_config options."""

import getopt
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field

from kubehop.errors import InputError

_ALL_FLAGS = "1246AaCfGgKkMNnqsTtVvXxYyB:b:c:D:E:e:F:I:i:J:L:l:m:O:o:P:p:Q:R:S:W:w:"
# The others are about terminals, forwarding and logs. They do not help to log in.
_KEYWORDS = {
    "-B": "bindinterface",
    "-b": "bindaddress",
    "-c": "ciphers",
    "-I": "pkcs11provider",
    "-i": "identityfile",
    "-J": "proxyjump",
    "-l": "user",
    "-m": "macs",
    "-P": "tag",
    "-p": "port",
}
_SWITCHES = {
    "-4": ("addressfamily", "inet"),
    "-6": ("addressfamily", "inet6"),
    "-C": ("compression", "yes"),
    "-K": ("gssapiauthentication", "yes"),
}
_PLAIN = ("user", "port", "identityfile", "proxyjump")
_ADD_UP = ("identityfile", "certificatefile", "sendenv")
_PROXIES = {"proxyjump", "proxycommand"}
_OPTION = re.compile(r"\s*([A-Za-z0-9]+)(?:\s*=\s*|\s+)(\S.*)", re.DOTALL)


@dataclass
class SshArguments:
    """What ssh makes of its arguments. Add them in the order of the command line."""

    options: dict[str, list[str]] = field(default_factory=dict)
    config: str | None = None

    @property
    def has_proxy(self) -> bool:
        return bool(_PROXIES & self.options.keys())

    def add_option(self, keyword: str, value: str | None) -> None:
        """Add an option. As in ssh, the first value wins, but key files add up."""
        if not value or (keyword in _PROXIES and self.has_proxy):
            return
        values = self.options.setdefault(keyword, [])
        if not values or (keyword in _ADD_UP and value not in values):
            values.append(value)

    def add_text(self, text: str, place: str) -> None:
        for flag, value in _flags(text, place):
            if flag == "-F":
                self.config = os.devnull if value.lower() == "none" else value
            elif flag == "-o":
                self.add_option(*_option(value, place))
            elif flag in _KEYWORDS:
                self.add_option(_KEYWORDS[flag], value)
            elif flag in _SWITCHES:
                self.add_option(*_SWITCHES[flag])


def _flags(text: str, place: str) -> Iterator[tuple[str, str]]:
    words = _words(text.replace("\xa0", " "), place)  # As pasted from a web page.
    try:
        flags, rest = getopt.getopt(words, _ALL_FLAGS)
    except getopt.GetoptError as error:
        raise InputError(f"{place}: {error}. Correct the arguments for ssh.") from None
    if rest:
        raise InputError(
            f"{place}: {rest[0]!r} belongs to no option of ssh. Put a value with spaces in quotes."
        )
    yield from flags


def _option(text: str, place: str) -> tuple[str, str]:
    if not (match := _OPTION.fullmatch(text)):
        raise InputError(f"{place}: -o {text!r} has no value. Write it as -o KEYWORD=VALUE.")
    keyword, value = match[1].lower(), match[2]
    if keyword not in _PLAIN:
        return keyword, value
    words = _words(value, place)
    if len(words) != 1:
        raise InputError(f"{place}: {match[1]} takes one value. Put it in double quotes.")
    return keyword, words[0]


def _words(text: str, place: str) -> list[str]:
    try:
        return [word.strip() for word in shlex.split(text) if word.strip()]
    except ValueError:
        raise InputError(f"{place}: a quote is not closed. Close it.") from None
