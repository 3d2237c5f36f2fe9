"""Comments follow their line into a rewrite, and change nothing else."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubehop import yamlio
from kubehop.diff.comments import line_name, with_comments
from tests.diff.hand_edits import seeded
from tests.diff.recorded import RECORDED

OLD, NEW = (
    (RECORDED / "renders" / version / "kube-apiserver.yaml").read_text()
    for version in ("1.31.4", "1.34.3")
)


def rewritten(old):
    return with_comments(yamlio.dump(yamlio.load(old, "")), old)


@pytest.mark.parametrize(
    ("old", "expected"),
    [
        ("b: 1 # one\n# two\n# three\na: 2\n", "# two\n# three\na: 2\nb: 1  # one\n"),
        ("# top\n---\nkind: X\na: 1\n# end", "# top\na: 1\nkind: X\n# end\n"),
        ("\ufeffb: é # über\r\n#\r\na: 1\r\n", "#\na: 1\nb: é  # über\n"),
        ("a: [x, 'y # z'] # both\n", "a:  # both\n- x\n- 'y # z'\n"),
        ("a: [\n  x, # first\n  z\n]\n", "a:\n- x  # first\n- z\n"),
        ("a: x#y # real\nb: |  # head\n  # text\n", "a: x#y  # real\nb: |  # head\n  # text\n"),
        ("c: 1\n   # deep\nb: 1\na: |\n  text\n", "a: |\n  text\n# deep\nb: 1\nc: 1\n"),
        ("a:\n- --v=1\n- --v=2 # second\n", "a:\n- --v=1\n- --v=2  # second\n"),
        ("b: &x\n  c: 1 # once\na: *x\n", "a:\n  c: 1\nb:\n  c: 1  # once\n"),
        ("a:\n# item\n- name: m # key\n  b: 1\n", "a:\n# item\n- b: 1\n  name: m  # key\n"),
        ("a:\n- # item\n  name: m\n", "a:\n# item\n- name: m\n"),
    ],
)
def test_a_comment_stays_with_its_line(old, expected):
    assert rewritten(old) == (expected, ())


def test_a_comment_follows_a_flag_to_another_value_position_and_list():
    new = "command:\n- etcd\n- --a=1\n- --b=3\n"
    old = "command: [etcd]\nargs:\n- --b=2 # ticket\n- --a=1\n"
    assert with_comments(new, old).text == new.replace("=3", "=3  # ticket")


def test_a_comment_goes_above_a_value_that_kubeadm_has_folded():
    assert with_comments("a: one\n  two\n", "a: one two # c\n").text == "# c\na: one\n  two\n"


def test_a_comment_whose_line_goes_is_named_without_the_value():
    text, lost = with_comments("a:\n- x\n", "a:\n- x\n- hunter2 # why\n# note\nb: 1\n")
    assert text == "a:\n- x\n"
    named = [(line_name(each.place), each.text) for each in lost]
    assert named == [("a.item", "# why"), ("b", "# note")]


@pytest.mark.parametrize(
    ("new", "old"),
    [
        (NEW, OLD),
        ("a: 2\n", "a: '# no comment'\n"),
        ("a: 2 # kept\n", "a: 1 # kept\n"),
        ('ARGS="--v=2"\n', '# not YAML\nARGS="--v=1"\n'),
        ("a: 2\n", "# broken\na: [\n"),
    ],
    ids=["none", "quoted", "already there", "not a mapping", "broken"],
)
def test_a_text_with_nothing_to_gain_keeps_its_bytes(new, old):
    assert with_comments(new, old) == (new, ())


@seeded(25)
@given(st.dictionaries(st.integers(0, OLD.count("\n") - 1), st.booleans(), min_size=1))
def test_each_comment_is_kept_or_named_and_the_meaning_stays(places):
    lines = OLD.splitlines()
    for number, above in places.items():
        comment = f"# [{number}]: 'x"
        lines[number] = f"{comment}\n{lines[number]}" if above else f"{lines[number]} {comment}"
    text, lost = with_comments(NEW, "\n".join(lines))
    assert yamlio.load(text, "") == yamlio.load(NEW, "")
    everything = text + "".join(comment.text for comment in lost)
    assert all(everything.count(f"# [{number}]") == 1 for number in places)
    assert with_comments(NEW, text) == (text, ())
