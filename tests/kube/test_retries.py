"""Answers that a real API server gives only by bad luck, played by a scripted one."""

import json
import threading

import httpx
import pytest

from kubehop.errors import RefusedError, UnreachableError
from kubehop.kube.client import ApiError
from kubehop.kube.connection import session
from tests.kube.scripted_api import (
    FINE,
    scripted,  # noqa: F401
    status,
)

# ruff: noqa: F811

DENIED = 'nodes is forbidden: User "admin" cannot list resource "nodes"'


def page(item, token=None):
    return 200, json.dumps({"items": [item], "metadata": {"continue": token}}).encode()


@pytest.mark.parametrize(
    "answer",
    [
        (502, b"<html>"),
        status(503, "apiserver not ready"),
        status(504, "Timeout"),
        status(500, "etcdserver: leader changed"),
        (429, b"Too many requests, please try again later.\n"),
    ],
)
async def test_a_passing_failure_is_retried_even_for_an_eviction(scripted, answer):
    api = await scripted(answer, FINE)
    assert await api.create("/pods/a/eviction", {}) == {"fine": True}


@pytest.mark.parametrize(
    "answer", [status(500, "etcdserver: mvcc: database space exceeded"), status(403, DENIED)]
)
async def test_a_lasting_failure_is_not(scripted, answer):
    with pytest.raises(ApiError) as caught:
        await (await scripted(answer, FINE)).get("/")
    assert caught.value.status == answer[0]


async def test_a_denial_is_retried_while_api_servers_restart(scripted):
    api = await scripted(status(403, DENIED), FINE)
    api = api.retrying_for(60)
    assert await api.get("/") == {"fine": True}


async def test_patience_runs_out(scripted):
    api = await scripted(status(503, "not ready"))
    api = api.retrying_for(0.2)
    with pytest.raises(UnreachableError, match="503, not ready"):
        await api.get("/")


async def test_a_hang_that_outlasts_patience_is_still_retried(scripted, monkeypatch):
    monkeypatch.setattr(session, "_TIMEOUT", httpx.Timeout(1))
    released = threading.Event()
    api = await scripted(lambda: released.wait() and (200, b""), FINE)
    api = api.retrying_for(0.1)
    try:
        assert await api.get("/") == {"fine": True}
    finally:
        released.set()


async def test_an_expired_list_starts_again(scripted):
    api = await scripted(page(1, "next"), status(410, "too old"), page(2, "next"), page(3))
    assert await api.list("/", int) == [2, 3]


async def test_a_server_that_is_not_kubernetes(scripted):
    with pytest.raises(RefusedError, match="Check that it is a Kubernetes API server"):
        await (await scripted((200, b"<html>"))).get("/")
