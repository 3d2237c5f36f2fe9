"""What each end of a change leaves on record, on a real API server."""

from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from kubehop.errors import RefusedError
from kubehop.goals.settings.history import recorded
from kubehop.model import layout
from kubehop.model.planning.limits import Limits
from kubehop.plan.settings.history import Revision, history_of, settings_of, unfinished
from kubehop.steps.context import Run
from tests.plan.example import cluster, with_object
from tests.real_api import api, real_api  # noqa: F401

# ruff: noqa: F811

pytestmark = pytest.mark.real

SETTINGS = settings_of(cluster())


async def seen(api):
    found = await api.find(layout.api_path(layout.HISTORY))
    return with_object(cluster(), layout.HISTORY, found) if found else cluster()


async def change(api, number, *, fails=False, changed=True):
    access = SimpleNamespace(api=api, done=lambda *_: None)
    run = Run(access, await seen(api), Limits(), lambda _: False)
    revision = Revision(number, "", "", "set", "", SETTINGS, replace(SETTINGS, corefile=""), {})
    async with recorded(run, revision):
        assert unfinished(await seen(api)) == revision
        if changed:
            run.ledger.start("cp1")
        if fails:
            raise RefusedError("no")


async def test_only_a_change_that_has_had_an_effect_stays_on_record(api):
    with pytest.raises(RefusedError):
        await change(api, 1, fails=True, changed=False)
    assert layout.HISTORY not in (await seen(api)).objects

    await change(api, 1)
    before = (await seen(api)).data(layout.HISTORY)
    with pytest.raises(RefusedError):
        await change(api, 2, fails=True, changed=False)
    assert (await seen(api)).data(layout.HISTORY) == before

    with pytest.raises(RefusedError):
        await change(api, 2, fails=True)
    assert unfinished(await seen(api)).number == 2
    await change(api, 2)
    assert [each.number for each in history_of(await seen(api))] == [1, 2]
    assert unfinished(await seen(api)) is None
