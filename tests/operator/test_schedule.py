"""When the operator plays a round, and what it keeps of its backups."""

from datetime import UTC, datetime, timedelta

import pytest

from kubehop.operator.schedule import NEVER, next_round
from kubehop.steps.preparation.backup_on_nodes import outdated

LAST = datetime(2026, 1, 31, 12, tzinfo=UTC)
INTERVAL = timedelta(minutes=10)


def after(**delta):
    return LAST + timedelta(**delta)


def awaiting(since, until=None):
    return {"awaiting": {"what": "", "since": since, "until": until}}


@pytest.mark.parametrize(
    ("phase", "status", "days", "due"),
    [
        ("Ready", {}, None, NEVER),
        ("AwaitingApproval", awaiting(LAST), None, NEVER),
        ("Paused", awaiting(LAST), 30, NEVER),
        ("Failed", awaiting(LAST), 30, NEVER),
        ("Failed", {"observedGeneration": 1}, None, LAST),
        ("Blocked", awaiting(LAST), None, after(seconds=5)),
        ("Blocked", awaiting(after(minutes=-4)), None, after(minutes=2)),
        ("Blocked", awaiting(after(days=-4)), None, after(minutes=10)),
        ("Waiting", awaiting(LAST, after(days=2)), None, after(days=2)),
        ("Ready", {"certificatesExpire": after(days=100)}, 30, after(days=70)),
        ("AwaitingApproval", {"certificatesExpire": after(days=1)}, 30, after(minutes=10)),
    ],
)
def test_the_next_round(phase, status, days, due):
    resource = {
        "metadata": {"generation": 2},
        "spec": {"renewCertificatesBeforeDays": days},
        "status": {"observedGeneration": 2, "phase": phase} | status,
    }
    assert next_round(resource, LAST, INTERVAL) == due


def test_many_backups_of_one_day_leave_its_first_and_those_of_earlier_days():
    days = [f"2026010{day}T100000.000Z" for day in (1, 2, 3)]
    today = [f"20260131T0{hour}0000.000Z" for hour in range(6)]
    assert outdated([*today, "notes.txt", *days]) == [days[0], *today[1:3]]
