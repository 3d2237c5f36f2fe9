"""Plans and runs to draw: the recorded cluster, 5,000 nodes, and hostile text everywhere."""

from functools import cache

from msgspec.structs import replace

from kubehop.model.events import Event
from kubehop.model.layout import KUBELET
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Addon, Change, Diff, Edit, Hop, Skipped
from kubehop.model.planning.route import NodeVersions, Route, RouteStep, Versions
from kubehop.model.planning.steps import Roll, Workers
from kubehop.model.version import Version
from kubehop.report.run.timeline import RunReport, lanes_of
from kubehop.skew.route import route
from tests.plan.example import NEW, OLD, cluster, planned

HOSTILE = (
    '</pre></title></style>"\'><script>document.title="owned"</script><img src=x onerror=x()>'
    "<!-- [link](file:///x) ![i](x) **b** `c` | @all &lt; \x1b[2J\u202e\n```\n# heading\n"
    + "W"
    * 300
)


@cache
def recorded():
    seen = cluster()
    return planned(seen), {node.name: node.kubelet for node in seen.nodes}


def failed_run():
    events, at = [(0.0, Event("", "staging binaries and images"))], 20.0
    for node in ("cp1", "cp2", "cp3"):
        events += [(at, Event(node, "swapping")), (at + 18, Event(node, "swapped", "done"))]
        at += 20
    events += [
        (80.0, Event("w1", "draining")),
        (95.0, Event("w1", "restarting the kubelet")),
        (104.0, Event("w1", "runs 1.32.3", "done")),
        (105.0, Event("w2", "draining")),
        (135.0, Event("w2", "a budget holds shop/web-0", "warning")),
    ]
    return *recorded(), RunReport("failed", "w2 did not drain.", 180, lanes_of(events, 180))


@cache
def large():
    """Four hops. Every tenth worker has its own edit, diff and finding, and stays cordoned."""
    plan, _ = recorded()
    start, target = Version.parse("1.30.3"), Version.parse("1.34.3")
    workers = [f"worker-{n:04}.rack-{n % 40:02}.example.com" for n in range(4997)]
    odd, behind = workers[::10], Version.parse("1.28.4")
    nodes = [NodeVersions(f"cp{n}", True, start, start, start, start) for n in (1, 2, 3)]
    nodes += [NodeVersions(w, False, start if n % 7 else behind) for n, w in enumerate(workers)]
    way = route(Versions(tuple(nodes), start, start), target, via=(OLD, NEW), workers="all")
    rolls = Workers(tuple(Roll(w, None, True, None, bool(n % 10)) for n, w in enumerate(workers)))
    change = Change(("a",), "imageMaximumGCAge", None, "0s", "release")
    diffs = tuple(Diff(KUBELET, (w,), (change,), "") for w in odd)
    first = plan.hops[0]
    hops = [replace(first, version=s.to) for s in way.steps if s.kind == "control-plane"]
    hops[-1] = replace(hops[-1], steps=(*first.steps, rolls), diffs=first.diffs + diffs)
    findings = [Finding("BarePod", w, f"Nothing owns the pod on {w}.", "Delete it.") for w in odd]
    findings += [Finding("DiskLow", w, "/var is full.", "Free it.", "warning") for w in workers]
    edits = [Edit(f"{n:08x}", KUBELET, (w,), "maxPods", None, n) for n, w in enumerate(odd)]
    plan = replace(
        plan,
        request=replace(plan.request, target=target),
        route=way,
        hops=tuple(hops),
        edits=(*plan.edits, *edits),
        findings=tuple(findings),
    )
    return plan, {node.name: node.kubelet for node in nodes}


def large_run():
    plan, kubelets = large()
    events = []
    for n, node in enumerate(kubelets):
        at = n * 60.0 if n < 3 else 180 + n // 50 * 70.0
        took = 50 if n < 3 else 30 + n * 37 % 39
        events += [(at, Event(node, "draining")), (at + took, Event(node, "upgraded", "done"))]
    events.append((3000.0, Event(list(kubelets)[2000], "came back late", "warning")))
    lanes = lanes_of(sorted(events, key=lambda timed: timed[0]))
    return replace(plan, findings=()), kubelets, RunReport("done", "All is done.", 7200, lanes)


def hostile():
    plan, bad = recorded()[0], HOSTILE
    diff = Diff(bad, (bad,), (Change((bad,), bad, bad, bad + "x", "release"),), bad)
    plan = replace(
        plan,
        cluster=bad,
        request=replace(plan.request, selector=bad, waivers=(bad,)),
        route=Route((RouteStep("workers", NEW, (bad,)),), 1, 0, (bad,)),
        hops=(Hop(NEW, (Roll(bad, None, True, None, True),), (diff,), (bad,)),),
        edits=(Edit(bad, bad, (bad,), bad, None, bad),),
        addons=(Addon(bad, "foreign", bad),),
        skipped=(Skipped(bad, bad, bad),),
        findings=(Finding(bad, bad, bad, bad, waivable=True),),
    )
    return plan, {bad: OLD}, RunReport("failed", bad, 9, lanes_of([(1, Event(bad, bad))], 9))


SAMPLES = {each.__name__: each for each in (recorded, failed_run, large, large_run, hostile)}
