from markdown_it import MarkdownIt
from msgspec.structs import replace

from kubehop.model.events import Event
from kubehop.model.planning.finding import Finding
from kubehop.report.pages.cohorts import cohorts
from kubehop.report.pages.excerpts import by_check, by_target, notable
from kubehop.report.pages.page import page
from kubehop.report.run.timeline import crowd, lanes_of
from tests.report.samples import failed_run, hostile, large, large_run, recorded

COMMENT_LIMIT = 65_536  # GitHub's


def test_hostile_text_makes_no_markdown():
    blocks = MarkdownIt("commonmark").enable("table").parse(page("md", *hostile()))
    inline = [child for block in blocks for child in block.children or ()]
    assert {each.type for each in inline} == {"text", "strong_open", "strong_close"}
    assert "html_block" not in {block.type for block in blocks}
    assert sum(block.tag == "h1" for block in blocks) == 2  # One opens and closes.
    cells = [blocks[at + 1].content for at, block in enumerate(blocks) if block.type == "td_open"]
    assert cells[1:3] == ["1.31.4", "**1.32.3**"]


def test_markdown_of_5000_nodes_fits_a_comment_and_says_what_it_leaves_out():
    text = page("md", *large())
    assert max(len(text), len(page("md", *large_run()))) < COMMENT_LIMIT
    for rest in ("495 more BarePod findings", "more hand edits", "more diffs", "more lines"):
        assert rest in text


def test_html_of_5000_nodes_holds_everything():
    plan, kubelets = large()
    text = page("html", plan, kubelets)
    assert all(edit.id in text for edit in plan.edits)
    assert all(finding.message in text for finding in plan.blockers)
    assert set(kubelets) <= set(text.replace("<", " ").replace(">", " ").replace(",", " ").split())


def test_an_approver_sees_waivers_and_dropped_edits():
    plan, kubelets = recorded()
    gone = replace(plan.edits[0], dropped=True)
    plan = replace(plan, edits=(gone,), request=replace(plan.request, waivers=("BarePod",)))
    for form in ("html", "md"):
        text = page(form, plan, kubelets)
        assert text.index("Waived") < text.index("BarePod") < text.index("Hand edits dropped")
        assert gone.id in text
        assert "Hand edits carried" not in text


def test_the_route_marks_the_skew_limit():
    plan, kubelets = large()
    masters, most, oldest = cohorts(plan.route, kubelets)
    assert (masters.nodes, len(most.nodes), len(oldest.nodes)) == (["cp1", "cp2", "cp3"], 4283, 714)
    assert [str(cell.version) for cell in oldest.cells if cell.at_limit] == ["1.28.4", "1.31.4"]
    assert not any(cell.at_limit for cell in masters.cells)


def test_a_blocker_is_never_folded_behind_warnings():
    warnings = [Finding("Disk", f"w{n}", f"{n} left", "", "warning") for n in range(20)]
    blocker = Finding("Disk", "cp1", "full", "")
    assert by_check([*warnings, blocker])[0] == [(blocker, ["cp1"])]


def test_many_diffs_of_one_file_hide_no_other():
    diffs = large()[0].hops[-1].diffs[::-1]
    shown, rest = by_target(diffs)
    assert {diff.target for diff in shown} == {diff.target for diff in diffs}
    assert len(shown) + len(rest) == len(diffs)


def test_the_node_that_stopped_a_run_is_drawn():
    events = [(0, Event(f"w{n}", "slow", "warning")) for n in range(100)]
    lanes = lanes_of([*events, (9, Event("last", "draining"))], stopped=9)
    assert "last" in {lane.subject for lane in notable(lanes, ())[0]}


def test_the_crowd_counts_each_lane_once():
    workers = [lane for lane in failed_run()[2].lanes if lane.subject in ("w1", "w2")]
    assert crowd(workers, 180, slices=3) == [0, 2, 1]
