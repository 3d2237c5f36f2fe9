"""After a change, run `python -m kubehop.cli.reference docs`."""

import re
from pathlib import Path

import pytest

from kubehop.checks.workloads.drains import CHECKS
from kubehop.cli.reference import checks_page, pages

ROOT = Path(__file__).parents[2]
EMITTED = re.compile(r'(?:Finding\(|\.object\(|\.warn\(|check ?= ?)\s*"([A-Z]\w+)"')


@pytest.mark.parametrize("name", ["checks.md", "commands.md", "json.md"])
def test_the_page_is_current(generated, name):
    assert (ROOT / "docs" / name).read_text(encoding="utf-8") == generated[name]


@pytest.fixture(scope="module")
def generated():
    return pages()


def test_emitted_checks_are_listed():
    sources = (path.read_text() for path in (ROOT / "src").rglob("*.py"))
    emitted = CHECKS | {name for text in sources for name in EMITTED.findall(text)}
    assert "EtcdUnhealthy" in emitted
    assert emitted <= set(re.findall(r"^\| `(\w+)`", checks_page(), re.MULTILINE))
