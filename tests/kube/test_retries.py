"""Answers that a real API server gives only by bad luck, played by a scripted one."""

import json
import threading
import time

import httpx
import pytest

from kubehop.errors import RefusedError, UnreachableError
from kubehop.kube.client import ApiError, DeniedError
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


@pytest.mark.parametrize("before", [[], [status(503, "not ready")]])
async def test_an_answer_that_is_always_slow_gets_a_long_try(scripted, monkeypatch, before):
    monkeypatch.setattr(session, "_TIMEOUT", httpx.Timeout(60, read=0.1))
    api = await scripted(*before, lambda: time.sleep(0.3) or (200, b""))
    assert await api.retrying_for(0.01).raw("/") == b""


async def test_a_server_that_never_answers_is_given_up(scripted, monkeypatch):
    for name in ("_TIMEOUT", "_LONG_TIMEOUT"):
        monkeypatch.setattr(session, name, httpx.Timeout(60, read=0.1))
    released = threading.Event()
    api = await scripted(lambda: released.wait() and (200, b""))
    try:
        with pytest.raises(UnreachableError, match="timed out"):
            await api.retrying_for(0.01).get("/")
    finally:
        released.set()


async def test_a_webhook_that_refuses_a_write_is_named_and_not_the_server(scripted):
    api = await scripted(status(429, 'admission webhook "policy" denied the request: later'))
    with pytest.raises(DeniedError, match='POST /maps with 429: admission webhook "policy"'):
        await api.retrying_for(0.01).create("/maps", {})


def plugin(folder, failing=""):
    """A user whose plugin adds a line to `folder/runs`, and fails at those runs."""
    script = f"""echo >>{folder}/runs
        case " {failing} " in *" $(($(wc -l <{folder}/runs))) "*) exit 1;; esac
        echo '{{"status": {{"token": "a", "expirationTimestamp": "'$1'-01-01T00:00:00Z"}}}}'"""
    expires = "2000" if failing else "2999"
    return {"exec": {"apiVersion": "v1", "command": "sh", "args": ["-c", script, "sh", expires]}}


async def test_a_rejection_passes_and_does_not_flood_the_identity_provider(
    scripted, tmp_path, monkeypatch
):
    monkeypatch.setattr(session, "_LOGIN_PAUSE", 3600)
    api = await scripted(*[status(401, "Unauthorized")] * 4, FINE, user=plugin(tmp_path))
    assert await api.retrying_for(60).get("/") == {"fine": True}
    assert (tmp_path / "runs").read_text() == "\n" * 2


async def test_a_plugin_may_fail_at_the_start_and_later(scripted, tmp_path, monkeypatch):
    monkeypatch.setattr(session, "_LOGIN_PAUSE", 0)
    api = await scripted(FINE, user=plugin(tmp_path, failing="1 3 4 6 7"))
    assert await api.retrying_for(60).get("/") == {"fine": True}
    with pytest.raises(RefusedError, match="'sh' failed with status 1"):
        await api.retrying_for(1e-9).get("/")


async def test_an_expired_list_starts_again(scripted):
    api = await scripted(page(1, "next"), status(410, "too old"), page(2, "next"), page(3))
    assert await api.list("/", int) == [2, 3]


async def test_a_server_that_is_not_kubernetes(scripted):
    with pytest.raises(RefusedError, match="Check that it is a Kubernetes API server"):
        await (await scripted((200, b"<html>"))).get("/")
