"""`--html` and `--markdown`: a plan or a run, written for others to read."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path
from typing import Literal

from kubehop.errors import InputError, KubehopError, PartialError, PausedError
from kubehop.files.saved import save, write_whole
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.plan import Plan
from kubehop.model.version import Version
from kubehop.plan.redacted import redacted
from kubehop.report.pages.page import Form, page, page_without_plan
from kubehop.report.run.progress import Progress
from kubehop.report.run.timeline import RunReport, lanes_of
from kubehop.report.terminal import Line, show

_ENDS: dict[int, Literal["refused", "paused", "failed"]] = {
    PausedError.exit_code: "paused",
    PartialError.exit_code: "failed",
}


@dataclass
class Pages:
    """Its plan, kubelets and limits are filled in as the command learns them."""

    paths: Mapping[Form, Path]
    out: Path | None = None
    """Where the plan itself is saved."""
    plan: Plan | None = None
    kubelets: Mapping[str, Version] = field(default_factory=dict)
    limits: Limits = field(default_factory=Limits)
    closing: Sequence[Line] = ()
    """The last lines of a run that has succeeded."""

    @classmethod
    def at(cls, html: Path | None, markdown: Path | None, out: Path | None = None) -> "Pages":
        """Refuse a bad path now, not after hours of work, and replace any earlier report.

        Even a run that is killed then leaves no report that passes for its own.
        """
        asked: dict[Form, Path | None] = {"html": html, "md": markdown}
        paths = {form: path for form, path in asked.items() if path}
        for path in paths.values():
            if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
                raise InputError(f"Cannot write {path}. Name a file in a folder that is yours.")
        if out and (out.is_dir() or not out.parent.is_dir()):
            raise InputError(f"Cannot write {out}. Name a file in a folder that exists.")
        options = {"--html": html, "--markdown": markdown, "--out": out}
        given = [(option, path.resolve()) for option, path in options.items() if path]
        for (one, path), (other, other_path) in combinations(given, 2):
            if path == other_path:
                raise InputError(f"{one} and {other} name one file. Give each its own.")
        for form, path in paths.items():
            if path.is_file():
                write_whole(path, page_without_plan(form, None).encode())
        return cls(paths, out)

    def show(self, snapshot: Snapshot, plan: Plan) -> None:
        """Take the plan that the pages are about."""
        self.plan, self.kubelets = plan, {node.name: node.kubelet for node in snapshot.nodes}

    def publish(self, snapshot: Snapshot, plan: Plan) -> None:
        """Write the pages and the saved plan, for a plan that is not run."""
        self.show(snapshot, plan)
        self.write()
        self.save_plan()

    def save_plan(self) -> None:
        if self.out and self.plan:
            save(self.out, self.plan)

    def write(self, outcome: RunReport | None = None) -> None:
        if not self.paths:
            return
        plan, outcome = redacted(self.plan), redacted(outcome)
        for form, path in self.paths.items():
            if plan:
                text = page(form, plan, self.kubelets, outcome, self.limits)
            else:
                text = page_without_plan(form, outcome)
            write_whole(path, text.encode())

    @contextmanager
    def recording(self, progress: Progress) -> Iterator[None]:
        """Writes the pages however the run ends, and never hides how it did."""
        try:
            yield
        except KubehopError as error:
            took = progress.seconds
            end = _ENDS.get(error.exit_code, "refused")
            self._close(RunReport(end, str(error), took, lanes_of(progress.events, took)))
            raise
        message = "\n".join(["All that the plan holds is done.", *map(str, self.closing)])
        self._close(RunReport("done", message, progress.seconds, lanes_of(progress.events)))

    def _close(self, outcome: RunReport) -> None:
        try:
            self.write(outcome)
        except InputError as error:
            show([f"kubehop: warning: {error}"], error=True)
