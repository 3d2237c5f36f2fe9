"""What the arguments of each `kubehop config` command ask for, as a `SettingsRequest`."""

import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from kubehop import yamlio
from kubehop.cli.invocation import Invocation
from kubehop.config import settings
from kubehop.config.settings import Settings
from kubehop.diff.redact import redact_file
from kubehop.errors import InputError, KubehopError
from kubehop.goals.settings.requests import require_sendable, set_and_unset
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.events import Event
from kubehop.observe.cluster import read_api
from kubehop.plan.settings.history import settings_of
from kubehop.plan.settings.request import SettingsRequest, rollback_goal

_SENT_TO = "/etc/kubernetes/files"


def to_set(run: Invocation, assignments: Sequence[str], files: Sequence[str]) -> SettingsRequest:
    plain, sent = [], list(files)
    for text in assignments:
        if match := re.fullmatch(r"(.*\.extraArgs\.([\w-]+))=@(.+)", text):
            path = f"{_SENT_TO}/{match[2]}/{Path(match[3]).name}"
            text, sent = f"{match[1]}={path}", [*sent, f"{path}={match[3]}"]
        plain.append(text)
    return _with_options(run, set_and_unset(plain, (), run.progress), sent)


def to_unset(run: Invocation, keys: Sequence[str]) -> SettingsRequest:
    return _with_options(run, set_and_unset((), keys, run.progress))


def to_apply(run: Invocation, source: Path | None, files: Sequence[str]) -> SettingsRequest:
    text = yamlio.read_text(source) if source else None
    warned_kinds: set[str] = set()
    objects = run.on_cluster(lambda access: read_api(access.api)).objects if source else {}

    def overlaid(now: Settings) -> Settings:
        if text is None:
            return now
        for kind in set(settings.ignored_kinds(now, text, str(source))) - warned_kinds:
            warned_kinds.add(kind)
            run.progress(Event(str(source), f"its {kind} is not for a running cluster", "warning"))
        return settings.overlay(now, text, str(source), objects)

    request = SettingsRequest("apply", overlaid, roll_out=True, finishes=text is None)
    return _with_options(run, request, files)


def to_roll_back(run: Invocation, snapshot: Snapshot, number: int | None) -> SettingsRequest:
    return replace(rollback_goal(snapshot, number), drop_edits=run.drop_edits, waivers=run.waivers)


@contextmanager
def from_editor(
    run: Invocation, start: Settings, files: Sequence[str]
) -> Iterator[SettingsRequest]:
    """Open the settings in the editor. The edited file is removed only if the block succeeds."""
    handle, name = tempfile.mkstemp(prefix="kubehop-", suffix=".yaml")
    with os.fdopen(handle, "w") as file:
        file.write(settings.to_text(start))
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"

    def require_current(now: Snapshot) -> None:
        if settings.changes(start, settings_of(now)):
            raise InputError("The stored settings have changed since the editor opened.")

    try:
        if subprocess.run(f"{editor} {shlex.quote(name)}", shell=True, check=False).returncode:
            raise InputError(f"The editor {editor!r} failed. Check $EDITOR.")
        text = yamlio.read_text(Path(name))
        request = SettingsRequest(
            "edit", lambda now: settings.overlay(now, text, name), require_current=require_current
        )
        yield _with_options(run, request, files)
    except KubehopError as error:
        error.args = (f"{error}\nYour text is kept: kubehop config apply -f {name}",)
        raise
    Path(name).unlink()


def _with_options(
    run: Invocation, request: SettingsRequest, files: Sequence[str] = ()
) -> SettingsRequest:
    return replace(
        request,
        selector=run.options.selector or "",
        files=dict(map(_file, files)),
        drop_edits=run.drop_edits,
        waivers=run.waivers,
    )


def _file(text: str) -> tuple[str, str]:
    path, _, local = text.partition("=")
    if not local:
        raise InputError(f"--file {text!r} is not understood. Write /path/on/nodes=LOCAL_FILE.")
    require_sendable(path)
    content = yamlio.read_text(Path(local), 2**20)
    redact_file(content)  # So that its secrets are known where a message quotes them.
    return path, content
