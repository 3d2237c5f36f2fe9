"""After a change, run `python -m kubehop.cli.reference docs`."""

import re
from pathlib import Path

from kubehop.checks.drains import CHECKS
from kubehop.cli.reference import checks_page, commands_page

ROOT = Path(__file__).parents[2]
EMITTED = re.compile(r'(?:Finding\(|\.object\(|\.warn\(|check ?= ?)\s*"([A-Z]\w+)"')


def test_the_checks_page_is_current():
    assert (ROOT / "docs/checks.md").read_text() == checks_page()


def test_the_commands_page_is_current():
    assert (ROOT / "docs/commands.md").read_text() == commands_page()


def test_emitted_checks_are_listed():
    sources = (path.read_text() for path in (ROOT / "src").rglob("*.py"))
    emitted = CHECKS | {name for text in sources for name in EMITTED.findall(text)}
    assert "EtcdUnhealthy" in emitted
    assert emitted <= set(re.findall(r"^\| `(\w+)`", checks_page(), re.MULTILINE))
