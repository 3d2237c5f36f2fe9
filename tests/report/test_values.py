"""Mappings and lists in edits and changes are shown as YAML."""

import pytest

from kubehop.model.difference import Difference
from kubehop.model.planning.plan import Edit
from kubehop.report.diff import change_lines, edit_lines

VOLUME = {"name": "audit", "hostPath": {"path": "/var/log"}}


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        (1, 2, ["~ x: 1 -> 2"]),
        (None, [], ["+ x: []"]),
        (None, VOLUME, ["+ x", "+ hostPath:", "+   path: /var/log", "+ name: audit"]),
        (["a"], None, ["- x", "- - a"]),
        (["a", "b"], ["a", "50"], ["~ x", "| - a", "- - b", "+ - '50'"]),
        (True, {"a": 1}, ["~ x", "- true", "+ a: 1"]),
        ("a\nb\nc\n", "a\nB\nc\n", ["~ x", "- b", "+ B"]),
        ("a\n", "a", ["~ x", '- "a\\n"', '+ "a"']),
    ],
)
def test_a_change(old, new, shown):
    lines = change_lines(Difference(("x",), "x", old, new))
    assert [str(line).strip() for line in lines] == shown


@pytest.mark.parametrize(
    ("stock", "live", "shown"),
    [
        (None, VOLUME, ["e1  x:", "| hostPath:", "|   path: /var/log", "| name: audit"]),
        (["a"], None, ["e1  x is removed  (kubeadm has this)", "| - a"]),
        (["a"], ["b"], ["e1  x  (- kubeadm, + the edit)", "- - a", "+ - b"]),
        ("1Gi", "2Gi", ["e1  x: 2Gi  (kubeadm has 1Gi)"]),
    ],
)
def test_an_edit(stock, live, shown):
    _, *lines = edit_lines([Edit("e1", "etcd", ("cp1",), "x", stock, live)])
    assert [str(line).strip() for line in lines] == shown
