from pathlib import Path

import pytest
from msgspec.structs import replace

from kubehop.cli.pages import Pages
from kubehop.errors import PartialError, RefusedError
from kubehop.files.saved import load_plan
from kubehop.model.events import Event
from kubehop.model.planning.finding import Finding
from kubehop.report.run.progress import Progress

HOSTILE = "<script>alert(1)</script>\x1b[2J"


def test_pages_of_a_plan_and_of_a_failed_run(kubehop):
    assert kubehop("upgrade plan 1.32 --snapshot s.json --out p.json --html plan.html").code == 0
    assert "<h2>Route</h2>" in Path("plan.html").read_text()

    pages, progress = Pages.at(Path("run.html"), Path("run.md")), Progress()
    finding = Finding("BarePod", HOSTILE, HOSTILE, "Unset https_proxy=http://me:hunter2@proxy")
    pages.plan = replace(load_plan(Path("p.json")), findings=(finding,))
    progress(Event("w2", "draining"))
    with pytest.raises(PartialError), pages.recording(progress):
        raise PartialError("w2 did not drain.")
    for text in (Path("run.html").read_text(), Path("run.md").read_text()):
        assert all(said in text for said in ("draining", "w2 did not drain.", "BarePod"))
        assert not any(bad in text for bad in ("<script>", "\x1b", "hunter2"))


def test_a_bad_path_is_refused_before_the_run(kubehop):
    ran = kubehop("upgrade apply 1.32.3 --html missing/run.html")
    assert ran.code == 2
    assert "Cannot write missing/run.html" in ran.err


@pytest.mark.parametrize(
    ("command", "result"),
    [
        ("upgrade apply 1.32.3", "There is no kubeconfig"),
        ("upgrade apply --plan absent.json", "no result"),
        ("upgrade plan 1.32.3", "no result"),
        ("certs renew --preview", "no result"),
        ("config rollback", "no result"),
    ],
)
def test_a_run_with_no_plan_leaves_no_earlier_report(kubehop, command, result):
    paths = Path("run.html"), Path("run.md")
    for path in paths:
        path.write_text("An earlier success")
    assert kubehop(f"{command} --html run.html --markdown run.md").code == 2
    for text in (path.read_text() for path in paths):
        assert result in text
        assert "An earlier success" not in text


def test_a_blocker_is_reported_as_text_and_without_secrets(tmp_path):
    paths = tmp_path / "run.html", tmp_path / "run.md"
    with pytest.raises(RefusedError), Pages.at(*paths).recording(Progress()):
        raise RefusedError(f"BarePod {HOSTILE}\nUnset https_proxy=http://me:hunter2@proxy")
    html, markdown = (path.read_text() for path in paths)
    assert "<script>" not in html
    for text in (html, markdown):
        assert all(said in text for said in ("refused", "BarePod"))
        assert not any(bad in text for bad in ("\x1b", "hunter2"))
