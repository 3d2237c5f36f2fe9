import pytest

from kubehop import yamlio
from kubehop.diff.corefile_merge import Missed, merge_corefile
from kubehop.kubeadm.render import objects_in
from kubehop.model.layout import COREFILE
from tests.diff.recorded import RECORDED


def stock(version):
    text = objects_in((RECORDED / "renders" / version / "dry-run.txt").read_text())[COREFILE]
    return yamlio.load(text, version)["data"]["Corefile"]


OLD, NEW = stock("1.31.4"), stock("1.32.3")
CACHE = "cache 30 { disable success cluster.local; disable denial cluster.local }"
ZONE = "example.invalid:53 {\n    errors\n    cache 30\n    forward . 10.0.0.1\n}\n"

CLEAN = {
    "a zone after it": lambda text: text + ZONE,
    "a zone with the same plugin before it": lambda text: ZONE + text,
    "the next line removed": lambda text: text.replace("    loop\n", ""),
    "another plugin changed": lambda text: text.replace("/etc/resolv.conf", "10.0.0.1"),
    "comments": lambda text: "# ours {\n" + text.replace("    cache", "    # } keep\n    cache"),
    "other indentation": lambda text: text.replace("\n    ", "\n\t"),
    "quoted braces and lines": lambda text: text.replace("errors", 'log . "{a}\n} #"'),
    "a snippet": lambda text: "(a) {\n    log\n}\n" + text.replace("errors", "import a"),
}


@pytest.mark.parametrize("edit", CLEAN.values(), ids=CLEAN)
def test_the_edit_and_the_releases_change_are_both_there(edit):
    merge = merge_corefile(OLD, NEW, edit(OLD))
    assert merge == (edit(NEW), ("cache",), ())
    assert merge_corefile(OLD, NEW, merge.text) == (merge.text, (), ())


def test_a_comment_on_the_changed_line_moves_above_it():
    edited = OLD.replace("cache 30", "cache 30 # seconds")
    assert merge_corefile(OLD, NEW, edited).text == NEW.replace("cache", "# seconds\n    cache")


MISSED = {
    "the plugin changed": OLD.replace("cache 30", "cache 60"),
    "changed here, and stock in another zone": ZONE + OLD.replace("cache 30", "cache 60"),
    "the plugin removed": OLD.replace("cache 30", "# cache 30"),
    "another port": OLD.replace(".:53", ".:5353"),
    "the server on one line": ".:53 { cache 30 }\n",
    "an open brace": OLD + "a {\n",
    "a stray brace": "}\n" + OLD,
    "nothing": "",
}


@pytest.mark.parametrize("edited", MISSED.values(), ids=MISSED)
def test_what_is_not_clean_is_named_and_left_alone(edited):
    assert merge_corefile(OLD, NEW, edited) == (edited, (), (Missed("cache", CACHE),))


def test_a_plugin_that_a_release_adds_or_removes():
    without = OLD.replace("    loadbalance\n", "")
    assert merge_corefile(without, OLD, without + ZONE).text == OLD + ZONE
    assert merge_corefile(OLD, without, OLD + ZONE).text == without + ZONE


def test_no_plugin_is_added_beside_an_import_that_may_hold_it():
    without = OLD.replace("    loadbalance\n", "")
    edited = without.replace("errors", "import custom/*")
    assert merge_corefile(without, OLD, edited).missed == (Missed("loadbalance", "loadbalance"),)
