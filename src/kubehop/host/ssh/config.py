"""What ssh would do for a host, as `ssh -G` tells it."""

from __future__ import annotations

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kubehop.errors import InputError, RefusedError
from kubehop.host.ssh.options import PROXIES, Options, as_arguments, as_lines
from kubehop.host.ssh.scratch import Scratch
from kubehop.host.transport import last_lines
from kubehop.yamlio import read_text

_USUAL_FILES = "Include ~/.ssh/config\nInclude /etc/ssh/ssh_config"
# With so many dots, CanonicalizeHostname does not look it up.
_ANY_HOST = "any.host.kubehop.invalid"
_SECONDS = 60


@dataclass(frozen=True)
class SshConfig:
    """The ssh_config files. As with `ssh -F`, a named file replaces the user's and the system's."""

    source: Path | None = None
    copy: Path | None = None
    """What ssh reads in place of `source`."""
    _for_any_host: dict[Sequence[str], Options] = field(default_factory=dict, compare=False)

    @classmethod
    def read(cls, source: Path | None, scratch: Scratch, defaults: Options) -> SshConfig:
        """Prepare the files for ssh. `defaults` apply where they set nothing."""
        if not source and not defaults:
            return cls()
        # ssh refuses a byte-order mark, and a pipe can be read only once.
        text = read_text(source) if source else _USUAL_FILES
        copy = scratch.new_path()
        copy.write_text("\n".join([text, "Match all", *as_lines(defaults), ""]), "utf-8")
        return cls(source, copy)

    @property
    def arguments(self) -> tuple[str, ...]:
        return ("-F", str(self.copy)) if self.copy else ()

    def options(self, host: str, given: Options) -> Options:
        """Return every option that `ssh HOST` would use. `given` comes before the files."""
        try:
            done = subprocess.run(
                ["ssh", "-G", "-T", *self.arguments, *as_arguments(given), "--", host],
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
            said = (
                done.stderr.replace(str(self.copy), str(self.source)) if self.copy else done.stderr
            )
            raise InputError(f"ssh refuses its options: {last_lines(said, 3)}\nCorrect them.")
        options: dict[str, list[str]] = {}
        for line in done.stdout.splitlines():
            keyword, _, value = line.partition(" ")
            options.setdefault(keyword.lower(), []).append(value)
        options.pop("host", None)
        return options

    def specific(self, host: str, options: Options, given: Options) -> Options:
        """Return those of a host's options that come from an entry for it, and not for any host."""
        key = tuple(as_arguments(given))
        if key not in self._for_any_host:
            self._for_any_host[key] = self.options(_ANY_HOST, given)
        common = {
            keyword: [value.replace(_ANY_HOST, host.lower()) for value in values]
            for keyword, values in self._for_any_host[key].items()
        }
        own = dict(options)
        if not any(keyword in own for keyword in PROXIES):  # ssh prints no `ProxyJump none`.
            own |= {keyword: ["none"] for keyword in PROXIES if keyword in common}
        return {keyword: values for keyword, values in own.items() if values != common.get(keyword)}
