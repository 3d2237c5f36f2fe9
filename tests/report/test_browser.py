import os
import shutil

import pytest

from kubehop.report.pages.page import page
from tests.report.chromium import measure, printed_pages
from tests.report.samples import SAMPLES

pytestmark = [
    pytest.mark.real,
    pytest.mark.skipif(
        not shutil.which("chromium") and os.environ.get("CI", "").lower() != "true",
        reason="It needs Chromium. Run: apt-get install chromium",
    ),
]
DESK, PAPER, PHONE = 1200, 680, 390


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    for name, sample in SAMPLES.items():
        (folder / f"{name}.html").write_text(page("html", *sample()), encoding="utf-8")
    return folder


@pytest.fixture(scope="module")
def seen(folder):
    return measure(folder, [(name, width) for name in SAMPLES for width in (DESK, PAPER, PHONE)])


def test_nothing_sticks_out(seen):
    assert [view for view, found in seen.items() if found["overflow"] or found["spilled"]] == []


def test_a_plan_shows_route_findings_edits_and_diff(seen):
    text = seen["recorded", DESK]["text"]
    for said in ("3 control-plane nodes", "limit 1.34", "Fix: ", "maxPods: 250", "-> v1.32.3"):
        assert said in text


def test_hostile_text_stays_text(seen):
    found, usual = seen["hostile", DESK], seen["failed_run", DESK]
    assert found["title"] == "Upgrade to 1.32.3"
    assert set(found["tags"]) <= set(usual["tags"])
    assert set(found["attributes"]) <= set(usual["attributes"])
    assert found["text"].count('<script>document.title="owned"</script>') > 20
    assert not {"\x1b", "\u202e"} & set(found["text"])


def test_a_page_refers_to_nothing_outside(seen):
    for found in seen.values():
        assert not {"script", "link", "img", "iframe"} & set(found["tags"])
        assert not {"src", "href"} & set(found["attributes"])


def test_a_bar_lies_where_its_work_was_done(seen):
    (bar,) = [bar for bar in seen["failed_run", DESK]["bars"] if bar[1] == "unfinished"]
    assert bar[0] == "draining"
    assert bar[2:] == pytest.approx([105 / 180, 75 / 180], abs=0.005)


def test_5000_nodes_take_a_few_screens(seen):
    plan, run = seen["large", DESK], seen["large_run", DESK]
    assert max(plan["height"], run["height"]) < 9000
    assert "495 more BarePod findings" in plan["text"]
    assert "came back late" in run["text"]
    assert "4,975 others" in run["text"]


@pytest.mark.parametrize(("name", "most"), [("recorded", 3), ("large_run", 10)])
def test_it_prints_on_a_few_sheets(folder, name, most):
    assert 1 <= printed_pages(folder / f"{name}.html") <= most
