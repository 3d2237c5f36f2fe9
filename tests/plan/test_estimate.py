from datetime import UTC, datetime

from msgspec.structs import replace

from kubehop.model.planning.limits import Limits
from kubehop.model.planning.plan import Hop
from kubehop.model.planning.steps import Roll, Workers
from kubehop.model.window import Window
from kubehop.plan.estimate import by_window
from tests.plan.example import NEW, cluster, planned

MONDAY = datetime(2026, 1, 5, tzinfo=UTC)


def days(workers, drain_minutes, on="Tue,Thu", now=MONDAY):
    rolls = tuple(Roll(f"w{n}", None, True, None, True) for n in range(workers))
    plan = replace(planned(cluster("cp2")), hops=(Hop(NEW, (Workers(rolls),), ()),))
    windows = (Window.parse(f"{on} 22:00-04:00 Europe/Berlin"),)
    found = by_window(plan, Limits(windows=windows, drain_estimate=60 * drain_minutes), 10, now)
    return found and [f"{start:%a %d %H:%M}" for start in found]


def test_a_window_of_six_hours_takes_a_canary_and_thirteen_waves_of_25_minutes():
    assert days(131, 25) == ["Tue 06 22:00"]
    assert days(132, 25) == ["Tue 06 22:00", "Thu 08 22:00"]


def test_a_drain_that_is_longer_than_every_window_has_no_schedule():
    assert days(2, 361) is None


def test_the_night_when_the_clocks_go_forward_is_an_hour_short():
    assert days(2, 170, "Sat", datetime(2027, 3, 27, tzinfo=UTC)) == [
        "Sat 27 22:00",
        "Sat 03 22:00",
    ]
