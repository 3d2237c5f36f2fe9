import re
from pathlib import Path

import pytest
from msgspec.structs import replace

from kubehop.cli.invocation import Invocation
from kubehop.cli.options.shared import Options
from kubehop.cli.saved_plan import keep_approval, news_lines, request_within
from kubehop.errors import InputError, RefusedError
from kubehop.files.saved import load_plan
from kubehop.model.layout import SCHEDULER
from kubehop.model.planning.request import Request
from kubehop.model.planning.route import Route, RouteStep
from kubehop.model.version import Version
from kubehop.report.plan import route_lines
from tests.plan.example import cluster, planned, with_flags

ONE = cluster("cp2", "w2")
V30, V31, V32, V33 = map(Version.parse, ("1.30.3", "1.31.4", "1.32.3", "1.33.4"))
STEPS = [("control-plane", v) for v in (V30, V31, V32)] + [("workers", V32)]
STEPS += [("control-plane", V33), ("workers", V33)]
ROUTE = Route(tuple(RouteStep(kind, to, ("n",)) for kind, to in STEPS), 2, 2, ())

pytestmark = pytest.mark.usefixtures("kubehop")


@pytest.fixture(scope="module")
def saved():
    return planned(ONE)


def within(saved, version, **options):
    plan = replace(saved, request=Request(V33, via=(V30, V31, V32)), route=ROUTE)
    return request_within(Invocation(Options(**options)), plan, version)


@pytest.mark.parametrize(
    ("version", "wanted"),
    [
        (None, Request(V33, (V30, V31, V32))),
        ("1.31", Request(V31, (V30,), "minimal")),
        ("v1.32.3", Request(V32, (V30, V31))),
    ],
)
def test_a_hop_rolls_workers_only_where_the_plan_does(saved, version, wanted):
    assert within(saved, version) == wanted


def test_workers_and_phases_can_be_chosen(saved):
    request = within(saved, None, selector="rack=a", only_phases=("stage",))
    assert (request.selector, request.only) == ("rack=a", ("stage",))


def test_a_choice_cannot_widen_the_plan(saved):
    narrow = replace(saved, request=replace(saved.request, selector="rack=a"))
    run = Invocation(Options(selector="gpu"))
    assert request_within(run, narrow, None).selector == "rack=a,gpu"
    skipping = planned(ONE, skip=["control-plane/certs"])
    with pytest.raises(InputError, match="skips phases"):
        request_within(Invocation(Options(only_phases=("control-plane",))), skipping, None)


def test_another_route_is_refused(saved):
    with pytest.raises(InputError, match=r"no hop to 1\.31\.9\. Choose one of: 1\.30\.3, "):
        within(saved, "1.31.9")
    with pytest.raises(InputError, match="saved with another --via"):
        within(saved, None, via=("1.31.9",))


def test_news_is_asked_about_but_never_covered_by_yes(saved):
    fresh = planned(with_flags(ONE, "cp2", SCHEDULER, "--v=4"))
    said = list(map(str, news_lines(saved, fresh, asks=True)))
    assert "  the hand edit --v = 4 in kube-scheduler on cp2" in said
    assert "  /etc/kubernetes/manifests/kube-scheduler.yaml gets another --v on cp2" in said
    with pytest.raises(RefusedError, match="beyond the saved plan"):
        news_lines(saved, fresh, asks=False)
    assert news_lines(saved, saved, asks=False)[-1] == "All of this is within the saved plan."


def test_the_code_of_a_refusal_approves_that_change_and_no_other(saved):
    fresh, other = (planned(with_flags(ONE, "cp2", SCHEDULER, f"--v={n}")) for n in (4, 5))
    with pytest.raises(RefusedError) as refusal:
        news_lines(saved, fresh, asks=False)
    code = re.search(r"--approve (\w+)", str(refusal.value))[1]
    assert "--v = 4" in str(news_lines(saved, fresh, asks=False, code=code))
    with pytest.raises(RefusedError, match="stands for something else"):
        news_lines(saved, other, asks=False, code=code)


def test_cordons_are_held_against_those_of_the_saved_plan(saved):
    closed = replace(ONE, nodes=tuple(replace(n, cordoned=n.name == "w2") for n in ONE.nodes))
    assert "  cordoned: w2" in news_lines(saved, planned(closed), asks=True)
    assert "  uncordoned: w2" in news_lines(planned(closed), saved, asks=True)


def test_a_route_with_two_rolls_offers_the_other_ways():
    said = " ".join(" ".join(map(str, route_lines(ROUTE))).split())
    assert "--workers minimal needs 1 drain," in said
    assert "To roll them at 1.30.3 and not at 1.32.3" in said


def test_an_approval_is_kept_for_that_change_alone(saved):
    fresh = planned(with_flags(ONE, "cp2", SCHEDULER, "--v=4", "--client-secret=hunter2"))
    path = Path("plan.json")
    keep_approval(path, saved, fresh)
    assert "hunter2" not in path.read_text()
    assert news_lines(load_plan(path), fresh, asks=False)
    with pytest.raises(RefusedError, match="--v = 5"):
        news_lines(load_plan(path), planned(with_flags(ONE, "cp2", SCHEDULER, "--v=5")), asks=False)
