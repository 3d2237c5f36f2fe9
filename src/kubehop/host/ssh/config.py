"""What ssh would do for a host, as `ssh -G` tells it."""

from __future__ import annotations

import subprocess
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from kubehop.errors import InputError, RefusedError
from kubehop.host.ssh.options import PROXIES, Options, as_arguments, as_lines
from kubehop.host.ssh.scratch import Scratch
from kubehop.host.transport import last_lines
from kubehop.yamlio import read_text

_USUAL_FILES = "Include ~/.ssh/config\nInclude /etc/ssh/ssh_config"
_ANY_HOST = "_____"  # No pattern but `*` is likely to match it.
_UNSET = {"hostname": ["unset"], "user": ["unset"], "port": ["1"], "proxyjump": ["unset.invalid"]}
"""Defaults that nobody chooses, so that an entry shows even if it sets what ssh would assume."""
_SECONDS = 60
# ssh quotes these in octal, and an editor does not show them.
_INVISIBLE = {r"\357\273\277": "<byte-order mark>", r"\302\240": "<no-break space>"}


class SshConfig:
    """The ssh_config files. As with `ssh -F`, a named file replaces the user's and the system's."""

    def __init__(self, scratch: Scratch, source: Path | None, text: str | None) -> None:
        self._scratch, self._source, self._text = scratch, source, text
        self.arguments: tuple[str, ...] = ()
        """What makes ssh read these files."""
        if text is not None:
            (copy := scratch.new_path()).write_text(text, "utf-8")
            self.arguments = ("-F", str(copy))
        self._with_defaults: dict[Sequence[str], SshConfig] = {}
        # Most nodes are given the same options. With a key each, none would be asked for again.
        self._ask_once = lru_cache(maxsize=64)(self._ask)

    @classmethod
    def read(cls, source: Path | None, scratch: Scratch) -> SshConfig:
        # ssh gets a copy. It refuses a byte-order mark, and a pipe can be read only once.
        return cls(scratch, source, read_text(source) if source else None)

    def with_defaults(self, defaults: Options) -> SshConfig:
        """Return these files, followed by options for wherever they set none."""
        lines = tuple(as_lines(defaults))
        if lines not in self._with_defaults:
            first = _USUAL_FILES if self._text is None else self._text
            text = "\n".join([first, "Match all", *lines, ""])
            self._with_defaults[lines] = SshConfig(self._scratch, self._source, text)
        return self._with_defaults[lines]

    def options(self, host: str, given: Options) -> Options:
        """Return every option that `ssh HOST` would use. `given` comes before the files."""
        return self._ask(host, *as_arguments(given))

    def shared_options(self, host: str, given: Options) -> Options:
        """Return the `options` of a host that many routes share, such as a bastion."""
        return self._ask_once(host, *as_arguments(given))

    def specific(self, host: str, given: Options) -> Options:
        """Return the options in which a host differs from one that only `Host *` matches."""
        probe, given = self.with_defaults(_UNSET), {**given, "canonicalizehostname": ["no"]}
        common = {
            keyword: [value.replace(_ANY_HOST, host.lower()) for value in values]
            for keyword, values in probe.shared_options(_ANY_HOST, given).items()
        }
        own = dict(probe.options(host, given))
        if not any(keyword in own for keyword in PROXIES):  # ssh prints no `ProxyJump none`.
            own |= {keyword: ["none"] for keyword in PROXIES if keyword in common}
        return {keyword: values for keyword, values in own.items() if values != common.get(keyword)}

    def _ask(self, host: str, *given: str) -> Options:
        try:
            done = subprocess.run(
                ["ssh", "-G", "-T", *self.arguments, *given, "--", host],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="surrogateescape",
                timeout=_SECONDS,
                start_new_session=True,
            )
        except FileNotFoundError:
            raise RefusedError("kubehop needs `ssh`. Install OpenSSH's client.") from None
        except subprocess.TimeoutExpired:
            raise RefusedError(
                f"`ssh -G {host}` took over {_SECONDS} s. Check each `Match exec` in ssh_config."
            ) from None
        if done.returncode:
            said = done.stderr
            for copy in self.arguments[1:]:
                said = said.replace(copy, str(self._source or "the inventory's options"))
            for octal, name in _INVISIBLE.items():
                said = said.replace(octal, name)
            raise InputError(f"ssh refuses its options: {last_lines(said, 3)}\nCorrect them.")
        options: dict[str, list[str]] = {}
        for line in done.stdout.splitlines():
            keyword, _, value = line.partition(" ")
            options.setdefault(keyword.lower(), []).append(value)
        options.pop("host", None)
        return options
