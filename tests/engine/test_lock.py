"""The lock, against a real API server. Time passes by editing the Lease or the clock."""

import asyncio
import getpass
import socket
import subprocess
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

from kubehop.engine import lock as module
from kubehop.engine.lock import LOST, NAME, SECONDS, Lock, locked, require_unlocked, unlock
from kubehop.errors import PausedError, RefusedError
from kubehop.kube.guarded import GuardedApi
from kubehop.model import layout
from tests.real_api import api, real_api  # noqa: F401

pytestmark = pytest.mark.real

LEASE = layout.api_path(f"lease/{NAME}")
WRITTEN = layout.api_path("configmap/written")
HERE = module._this_process().rpartition(" ")[0]


@pytest.fixture
async def kube(api):  # noqa: F811
    await api.ensure("/api/v1/namespaces", {"metadata": {"name": "kube-system"}})
    await api.delete(LEASE)
    await api.delete(WRITTEN)
    return api


@pytest.fixture
def dead():
    with subprocess.Popen(["true"]) as process:
        return process.pid


async def held(kube, purpose="first"):
    lock = Lock(kube, purpose)
    await lock.acquire()
    return lock


async def holder(kube):
    return (await kube.get(LEASE))["spec"]["holderIdentity"]


async def edit(kube, process=None, step=None, **spec):
    notes = {"kubehop.io/process": process, "kubehop.io/step": step}
    notes = {key: text for key, text in notes.items() if text}
    await kube.patch(LEASE, {"metadata": {"annotations": notes}, "spec": spec})


def ago(seconds):
    return f"{datetime.now(UTC) - timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%S.%f}Z"


def jump(monkeypatch, seconds):
    monkeypatch.setattr(module, "time", SimpleNamespace(time=lambda: time.time() + seconds))


async def write(kube, lock):
    guarded = GuardedApi(kube, lambda *_: lock.require(), 5)
    await guarded.create(layout.api_path("configmap"), {"metadata": {"name": "written"}})


async def test_a_second_run_is_told_who_since_when_and_at_which_step(kube, monkeypatch):
    first = await held(kube, "upgrade to 1.33.4")
    since = (await kube.get(LEASE))["spec"]["acquireTime"][:19]
    first.step = "w1, draining"
    jump(monkeypatch, SECONDS)
    await first.require()
    who = f"{getpass.getuser()}@{socket.gethostname()} (upgrade to 1.33.4"
    for second in (require_unlocked, held):
        with pytest.raises(RefusedError) as caught:
            await second(kube)
        for part in (who, f"since {since} UTC", "'w1, draining'", "kubehop unlock"):
            assert part in str(caught.value)


@pytest.mark.parametrize("lapsed", [False, True])
async def test_of_runs_that_start_together_one_wins(kube, lapsed):
    if lapsed:
        await held(kube)
        await edit(kube, renewTime=ago(SECONDS + 1))
    ends = await asyncio.gather(*(held(kube) for _ in range(5)), return_exceptions=True)
    assert sorted(type(end).__name__ for end in ends) == ["Lock", *["LockedError"] * 4]


async def test_a_dead_process_on_this_machine_is_taken_over_at_once(kube, dead):
    await held(kube)
    await edit(kube, f"{HERE} {dead}")
    await held(kube, "second")
    assert "(second," in await holder(kube)


@pytest.mark.parametrize("place", ["elsewhere 1", f"{socket.gethostname()} 1"], ids=["host", "pod"])
async def test_from_elsewhere_only_once_the_lease_has_lapsed(kube, dead, place):
    await held(kube)
    await edit(kube, f"{place} {dead}", renewTime=ago(SECONDS / 2))
    with pytest.raises(RefusedError, match="Another run"):
        await held(kube, "second")
    await edit(kube, renewTime=ago(SECONDS + 1))
    await held(kube, "second")
    assert "(second," in await holder(kube)


def set_clock(monkeypatch, seconds):
    class Wrong(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + timedelta(seconds=seconds)

    monkeypatch.setattr(module, "datetime", Wrong)


@pytest.mark.parametrize(("holders", "contenders"), [(0, 2 * SECONDS), (-2 * SECONDS, 0)])
async def test_a_wrong_clock_takes_over_no_live_run(kube, monkeypatch, holders, contenders):
    set_clock(monkeypatch, holders)
    await held(kube)
    set_clock(monkeypatch, contenders)
    with pytest.raises(RefusedError, match="Another run"):
        await held(kube, "second")


async def test_another_machine_of_the_same_name_is_not_taken_for_this_one(kube, dead):
    await held(kube)
    await edit(kube, f"{socket.gethostname()} {Path('/proc/self/ns/pid').stat().st_ino} {dead}")
    with pytest.raises(RefusedError, match="Another run"):
        await held(kube, "second")


@pytest.mark.parametrize("taken", [False, True])
async def test_a_run_notices_its_loss_and_writes_nothing_more(kube, monkeypatch, taken):
    monkeypatch.setattr(module, "asyncio", hurried())
    told = asyncio.Queue()
    async with locked(kube, "first", told.put_nowait, 5) as lock:
        await unlock(kube)
        if taken:
            await held(kube, "second")
        assert await asyncio.wait_for(told.get(), 60) == LOST
        with pytest.raises(PausedError, match="lost its lock"):
            await write(kube, lock)
    assert not await kube.find(WRITTEN)
    assert "(second," in await holder(kube) if taken else not await kube.find(LEASE)


def hurried():
    return SimpleNamespace(sleep=lambda _: asyncio.sleep(0.01), create_task=asyncio.create_task)


@pytest.mark.parametrize("seconds", [3600, -3600])
async def test_after_a_jump_of_the_clock_the_lock_is_checked_first(kube, monkeypatch, seconds):
    first = await held(kube)
    await edit(kube, renewTime=ago(3600))
    await held(kube, "second")
    jump(monkeypatch, seconds)
    with pytest.raises(PausedError):
        await write(kube, first)
    assert not await kube.find(WRITTEN)
    assert "(second," in await holder(kube)


async def test_a_lapsed_lock_that_nobody_took_is_renewed(kube, monkeypatch):
    lock = await held(kube)
    await edit(kube, renewTime=ago(3600))
    jump(monkeypatch, 3600)
    await write(kube, lock)
    assert await kube.find(WRITTEN)
    with pytest.raises(RefusedError, match="Another run"):
        await require_unlocked(kube)


async def test_a_run_that_fails_gives_the_lock_back(kube):
    with pytest.raises(ZeroDivisionError):
        async with locked(kube, "first", pytest.fail, 99):
            raise ZeroDivisionError
    assert await kube.find(LEASE) is None


async def test_unlock_says_who_held_it(kube):
    await held(kube)
    who = await holder(kube)
    assert [await unlock(kube), await unlock(kube)] == [who, None]


async def test_a_user_with_no_name_can_lock(kube, monkeypatch):
    monkeypatch.setattr(getpass, "getuser", lambda: {}["uid"])
    await held(kube)
    assert (await holder(kube)).partition("@")[0].isdecimal()


@pytest.mark.parametrize(
    "damage",
    [
        {"renewTime": None},
        {"renewTime": "0000-01-01T00:00:00.000000Z"},
        {"renewTime": None, "holderIdentity": None, "leaseDurationSeconds": None},
    ],
    ids=str,
)
async def test_a_lease_that_no_run_renews_is_taken_over(kube, damage):
    await held(kube)
    await edit(kube, **damage)
    await held(kube, "second")
    assert "(second," in await holder(kube)


@pytest.mark.parametrize(
    "damage",
    [
        {"renewTime": "9999-12-31T23:59:59.000000Z"},
        {"holderIdentity": None, "acquireTime": None},
        {"holderIdentity": "\x1b[2J\n\x9b" * 999 + "x" * 9999, "step": "\x1b]0;x\a\r" * 999},
        *({"process": f"{HERE} {pid}"} for pid in ("-1", "²", "9" * 30, "9" * 5000)),
    ],
)
async def test_a_hostile_lease_is_a_plain_refusal_and_can_be_removed(kube, damage):
    await held(kube)
    await edit(kube, **damage)
    with pytest.raises(RefusedError, match="kubehop unlock") as caught:
        await held(kube)
    for said in (str(caught.value), await unlock(kube)):
        assert said.isprintable()
        assert len(said) < 1200
    assert not await kube.find(LEASE)


async def test_a_renewal_that_crosses_an_unlock_does_not_bring_the_lease_back(kube):
    lock = await held(kube)
    read = await kube.get(LEASE)
    await unlock(kube)
    assert not await lock._store(kube, read, time.time())
    assert not await kube.find(LEASE)
