"""After a change, run `python -m kubehop.cli.reference docs`."""

from pathlib import Path

import pytest

from kubehop.cli.reference import pages

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", ["checks.md", "commands.md", "json.md"])
def test_the_page_is_current(generated, name):
    assert (ROOT / "docs/reference" / name).read_text(encoding="utf-8") == generated[name]


@pytest.fixture(scope="module")
def generated():
    return pages()
