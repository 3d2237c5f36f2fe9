"""The scripts that run on nodes are joined into one, so they share their names."""

import re
from collections import Counter

import pytest

from kubehop.host.scripts import script

JOINED = [
    ("journal", "apt", "packages", "other_pods", "static_pods", "swap"),
    ("journal", "dnf", "packages", "other_pods", "static_pods", "swap"),
    ("journal", "restore_tool", "restore"),
    *(("journal", "other_pods", "static_pods", name) for name in ("put", "recover", "retire")),
    ("apt", "repository"),
    ("dnf", "repository"),
    ("stuck", "inspect"),
    ("stuck", "job"),
]


@pytest.mark.parametrize("names", JOINED, ids="+".join)
def test_no_function_takes_the_place_of_another(names):
    defined = Counter(re.findall(r"(?m)^ *(\w+)\(\)", script(*names)))
    assert "digest" in defined
    assert [name for name, count in defined.items() if count > 1] == []
