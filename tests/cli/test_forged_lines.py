"""No text from a node or a file can start a line of its own."""

from pathlib import Path

import pytest

from kubehop.engine.approval import require_unblocked
from kubehop.errors import RefusedError
from kubehop.model import layout
from kubehop.model.difference import Difference
from kubehop.model.events import Event
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Edit
from kubehop.model.value import to_json
from kubehop.report.diff import change_lines, edit_lines
from kubehop.report.run.progress import Progress
from tests.plan.example import cluster, edited, with_file

PLAN = "upgrade plan 1.32.3 --snapshot s.json"

pytestmark = pytest.mark.parametrize("line_break", ["\n", "\r", "\x0b", "\x85", "\u2028"])


def assert_not_forged(output):
    assert "FORGED" in output
    for line in output.splitlines():
        assert not line.lstrip().startswith("FORGED"), output


def as_yaml(text):
    return '"' + text.encode("unicode_escape").decode() + '"'


def test_a_file_name_on_a_node(kubehop, line_break):
    path = f"{layout.MANIFESTS}/x{line_break}FORGED"
    Path("s.json").write_bytes(to_json(with_file(cluster("cp2", "w2"), "cp2", path, "{{{")))
    assert_not_forged(kubehop(PLAN).out)


def test_a_key_in_a_manifest(kubehop, line_break):
    label = f"  labels:\n    {as_yaml(f'x{line_break}FORGED')}: y1\n"
    snapshot = edited(cluster("cp2", "w2"), "cp2", layout.SCHEDULER, "  labels:\n", label)
    Path("s.json").write_bytes(to_json(snapshot))
    assert_not_forged(kubehop(PLAN, "--markdown", "plan.md").out)
    assert_not_forged(Path("plan.md").read_text())


def test_a_value_that_takes_several_lines(line_break):
    text = f"x{line_break}FORGED"
    for value in ({"FORGED": 1}, [{"a": text}], {text: 1}, text, f"FORGED\n{text}"):
        lines = edit_lines([Edit("e1", "etcd", ("cp1",), "field", None, value)])
        assert_not_forged("\n".join(map(str, lines)))
        lines = change_lines(Difference(("field",), "field", value, {"FORGED": 1, "b": 2}))
        assert_not_forged("\n".join(map(str, lines)))


@pytest.mark.parametrize("form", ["", "--unified"])
def test_a_key_in_a_compared_file(kubehop, line_break, form):
    head = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
    Path("a.yaml").write_text(head)
    Path("b.yaml").write_text(f"{head}{as_yaml(f'x{line_break}FORGED')}: 1\n")
    assert_not_forged(kubehop(f"diff a.yaml b.yaml {form}").out)


def test_a_name_in_an_error(kubehop, line_break):
    assert_not_forged(kubehop("config validate", f"x{line_break}FORGED").err)


@pytest.mark.parametrize("field", ["subject", "message"])
def test_an_event(capsys, line_break, field):
    texts = {"subject": "w1", "message": "drained"} | {field: f"x{line_break}FORGED"}
    Progress()(Event(**texts, kind="warning"))
    assert_not_forged(capsys.readouterr().err)


def test_a_blocker_in_a_refusal(line_break):
    text = f"x{line_break}[Forged] w1"
    with pytest.raises(RefusedError) as refusal:
        require_unblocked([Finding("StrayManifest", text, text, text)])
    assert not any(line.startswith("[Forged]") for line in str(refusal.value).split("\n"))
