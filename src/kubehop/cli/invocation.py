"""One run of a command: its options, merged and checked, and its way to the terminal."""

import asyncio
import os
import re
import signal
import sys
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

from kubehop import yamlio
from kubehop.checks.workloads.drains import OF_ONE_OBJECT
from kubehop.cli.options.limits import limits_of
from kubehop.cli.options.password import sudo_password
from kubehop.cli.options.shared import DEFAULTS, Options
from kubehop.cli.options.unused import unused_in
from kubehop.cli.options.upkeep import script_of, upkeep_of
from kubehop.cli.streams import streams
from kubehop.config.documents.upgrade_file import read_upgrade_file
from kubehop.diff.redact.vault import open_vault, vault
from kubehop.engine.interrupt import Interrupt
from kubehop.errors import InputError, PausedError, RefusedError
from kubehop.files.patches import read_patches
from kubehop.files.saved import redacted_json
from kubehop.model import selector
from kubehop.model.events import Event
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.request import Request, Skip
from kubehop.model.version import Version
from kubehop.plan.phases import canonical
from kubehop.report.run.progress import Progress
from kubehop.report.terminal import Line, one_line, show, write

# SSH, TLS and pydantic take a second to load, so they are imported by the commands that use them.
if TYPE_CHECKING:
    from kubehop.files.declaration import Declaration
    from kubehop.observe.access import Access

T = TypeVar("T")
_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_PROBE_SECONDS = 0.2
OPTIONS_FILE = Path("kubehop.yaml")


class Invocation:
    """What a command works with: its options over the file's, the cluster, and the terminal."""

    def __init__(self, flags: Options) -> None:
        open_vault()
        self._file = flags.config or OPTIONS_FILE
        from_file = DEFAULTS
        if flags.config or self._file.exists():
            from kubehop.cli.options.file import read_options

            from_file = read_options(self._file)
            show([f"Loaded options from {self._file}."], error=True)
        self.flags, self._from_file = flags, from_file
        given = {name: value for name, value in vars(flags).items() if value}
        if flags.selector == "":  # The way to all nodes, where the file has a selector.
            given["selector"] = None
        # These add up. Others replace the file's.
        for name in ("waive", "drop_edit", "addon", "gate", "gate_condition"):
            given[name] = (*getattr(from_file, name), *getattr(flags, name))
        self.options = replace(from_file, **given)
        if self.options.show_secrets:
            _show_secrets(self.options)
        self.progress = Progress()
        unused = unused_in(self.options)
        self._explain_file(unused)
        folder = None if "patches" in unused else self.options.patches
        self.patches = read_patches(folder, self.progress)
        self.script = "" if "script" in unused else script_of(self.options)
        self.declare(None)
        if self.options.cluster:
            from kubehop.files.declaration import read_declaration

            self.declare(read_declaration(self.options.cluster))
        self.interrupt = Interrupt()

    def declare(self, declared: "Declaration | None") -> None:
        """Take the pools from this declared cluster."""
        self.declared = declared
        self._pools = declared.pools if declared else []
        self.pools = tuple(each.pool for each in self._pools)

    def _explain_file(self, unused: list[str]) -> None:
        """Name the file's options that this command ignores. The file serves other commands too."""
        command, lines = self.flags.command, []
        if unused and self.flags.usage and self.flags.usage.acts:
            keys = ", ".join(name.replace("_", "-") for name in unused)
            lines.append(f"`kubehop {command}` does not use its {keys}.")
        narrows = command.startswith("config ") and "selector" not in unused
        if narrows and self.flags.selector is None and self.options.selector:
            lines.append(f"Its selector limits this to the kubelets with {self.options.selector}.")
            lines.append("For all nodes, or for other settings, pass --selector ''.")
        show(lines, error=True)

    def request(self, target: str) -> Request:
        """Turn the options into the request for an upgrade to `target`."""
        options, version, waivers = self.options, Version.parse(target), self.waivers
        selector.parse(options.selector or "")
        skips_by_source = [
            ("--skip-phases", self.flags.skip_phases),
            (str(self._file), self._from_file.skip_phases),
        ]
        if path := options.upgrade_config:
            text, has_patches = yamlio.read_text(path), bool(options.patches)
            kubeadm_file = read_upgrade_file(text, str(path), version, has_patches=has_patches)
            skips_by_source.append((str(path), kubeadm_file.skips))
            waivers += tuple(map(_waiver, kubeadm_file.waivers))
            for note in kubeadm_file.notes:
                self.progress(Event(str(path), note, "warning"))
        return Request(
            version,
            via=tuple(map(Version.parse, words(options.via))),
            workers=options.workers or "all",
            selector=options.selector or "",
            skips=tuple(
                Skip(canonical(name), source)
                for source, names in skips_by_source
                for name in words(names)
            ),
            only=tuple(map(canonical, words(options.only_phases))),
            drop_edits=self.drop_edits,
            waivers=waivers,
            addons=dict(map(_overrule, words(options.addon))),
            pools=self.pools,
            drain_patches=options.drain_patches,
            upkeep=upkeep_of(options, self.script),
        )

    @property
    def drop_edits(self) -> tuple[str, ...]:
        return tuple(map(str.lower, words(self.options.drop_edit)))

    @property
    def waivers(self) -> tuple[str, ...]:
        return tuple(map(_waiver, words(self.options.waive)))

    @property
    def limits(self) -> Limits:
        return limits_of(self.options, self._pools, self.script)

    def on_cluster(self, work: Callable[["Access"], Awaitable[T]], in_cluster: bool = False) -> T:
        """Open the cluster and do `work` there.

        A first Ctrl-C lets a run finish its step, and a second leaves at once. A closed pipe or a
        hang-up pauses the run in the same way, and counts as neither.
        """
        from kubehop.observe.connection import Connection, opened

        given: dict[str, Any] = {
            **vars(self.options),
            "pools": self.pools,
            "in_cluster": in_cluster,
            "control_plane": words(self.options.control_plane),
        }
        given["sudo_password"] = sudo_password(self.options.ask_sudo_password)
        reach = {each.name: given[each.name] for each in fields(Connection) if given[each.name]}

        finishing = False

        def interrupted(working: asyncio.Task[Any]) -> None:
            nonlocal finishing
            if finishing:
                self.progress.__exit__()
                show(["Left. What runs on a node finishes alone; run this again."], error=True)
                os._exit(4)
            if not self.interrupt():
                # Cancelling every task, as KeyboardInterrupt does, hangs one that starts a process.
                if working.cancelling():
                    raise KeyboardInterrupt
                working.cancel()
                return
            finishing = True
            show(["Finishing the step in hand. Interrupt again to leave at once."], error=True)

        async def main() -> T:
            working = asyncio.current_task()
            assert working
            for number in _SIGNALS:
                asyncio.get_running_loop().add_signal_handler(number, interrupted, working)
            streams.on_loss(self.interrupt)
            _keep_probing()
            async with opened(Connection(**reach), self.progress) as access:
                return await work(access)

        with self.progress:
            try:
                return asyncio.run(main())
            except asyncio.CancelledError:
                raise KeyboardInterrupt from None

    def report(self, result: object, lines: Iterable[Line]) -> None:
        """Print the result: as JSON with `-o json`, and otherwise as these lines."""
        if self.options.output == "json":
            write(redacted_json(result).decode())
        else:
            show(lines)

    @property
    def can_ask(self) -> bool:
        return not self.options.yes and bool(sys.stdin) and sys.stdin.isatty()

    def approves(self, lines: Iterable[Line], ask: bool) -> bool:
        """Show what is about to be done, and ask. With `-o json` it goes to standard error."""
        with self.progress.paused():
            show([*lines, ""], error=self.options.output == "json")
            if ask and streams.loss:
                raise PausedError(f"{streams.loss} The run has not begun. Run the command again.")
            if self.options.yes or not ask:
                return True
            if not self.can_ask:
                raise RefusedError("There is no terminal to ask on. Pass --yes to go ahead.")
            write("Go ahead? [y/N] ", error=True)
            # The event loop cannot see a signal while this waits.
            earlier = {each: signal.signal(each, signal.default_int_handler) for each in _SIGNALS}
            agreed = _typed_yes()
            for number, handler in earlier.items():
                signal.signal(number, handler)
            return agreed

    async def keeps(self, node: str) -> bool:
        """Ask whether a change on trial is to stay. The node's own clock may end the question."""
        if not self.can_ask:
            return False
        loop, typed = asyncio.get_running_loop(), asyncio.Event()
        with self.progress.paused():
            write(f"Try {one_line(node)} now. Keep the change? [y/N] ", error=True)
            loop.add_reader(sys.stdin, typed.set)
            try:
                await typed.wait()
            finally:
                loop.remove_reader(sys.stdin)
            return _typed_yes()


def _show_secrets(options: Options) -> None:
    if options.output == "json" or not sys.stdout.isatty():
        show(["kubehop: warning: --show-secrets works only for text on a terminal."], error=True)
    else:
        vault().shows_secrets = True


def _keep_probing() -> None:
    """Check again and again for a closed pipe, since a run may print nothing for minutes."""
    streams.probe()
    asyncio.get_running_loop().call_later(_PROBE_SECONDS, _keep_probing)


def _typed_yes() -> bool:
    try:
        return sys.stdin.readline().strip().lower() in ("y", "yes")
    except (OSError, UnicodeDecodeError):  # The terminal is gone, or that was no word.
        return False


def words(values: Iterable[str]) -> tuple[str, ...]:
    """Split the values of an option at commas. The option may also repeat."""
    return tuple(word for value in values for word in map(str.strip, value.split(",")) if word)


def _waiver(text: str) -> str:
    if not (match := re.fullmatch(r"([\w./-]+)(=[\w./:-]+|=[\w-]+/\*)?", text)):
        if "=" in text:
            raise InputError(
                f"--waive {text!r} names no object. Write CHECK=NAMESPACE/NAME as in the plan, or "
                "CHECK=NAMESPACE/* for a whole namespace."
            )
        raise InputError(f"{text!r} is not the name of a check. Copy it from the plan.")
    if match[1].lower() == "all":
        raise InputError("There is no waiver for everything. Name each check.")
    if match[2] and match[1].lower() not in map(str.lower, OF_ONE_OBJECT):
        raise InputError(
            f"Only a check of drains can be waived for one object. Write --waive {match[1]}."
        )
    return text


def _overrule(text: str) -> tuple[str, Literal["managed", "foreign", "auto"]]:
    if not (match := re.fullmatch("(coredns|kube-proxy)=(managed|foreign|auto)", text.lower())):
        raise InputError(
            f"--addon {text!r} is not understood. Write coredns or kube-proxy, and then =managed, "
            "=foreign or =auto."
        )
    return match[1], cast("Literal['managed', 'foreign', 'auto']", match[2])
