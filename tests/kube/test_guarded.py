import pytest

from kubehop.errors import PausedError
from kubehop.kube.guarded import GuardedApi
from tests.kube.scripted_api import FINE, scripted, status  # noqa: F401


async def test_a_write_is_not_retried_once_it_is_forbidden(scripted):  # noqa: F811
    asked = []

    async def guard(method, path):
        asked.append((method, path))
        if len(asked) > 1:
            raise PausedError("lost")

    api = GuardedApi(await scripted(status(503, "not ready"), FINE), guard, 60)
    with pytest.raises(PausedError):
        await api.create("/node", {})
    assert await api.get("/node") == {"fine": True}
    assert asked == [("POST", "/node")] * 2
