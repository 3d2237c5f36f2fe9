"""An API server that gives a fixed series of answers."""

import json
from contextlib import AsyncExitStack

import pytest

from kubehop.kube.client import connect
from tests.loopback import http_server
from tests.real_api import write_kubeconfig

FINE = (200, b'{"fine": true}')


def status(code, message):
    return code, json.dumps({"kind": "Status", "message": message, "reason": "Some"}).encode()


@pytest.fixture
async def scripted(tmp_path):
    """An Api whose server gives these answers in turn, and then repeats the last."""

    async def start(*answers, user=None):
        left = list(answers)

        def answer(_):
            turn = left.pop(0) if left[1:] else left[0]
            return turn() if callable(turn) else turn

        port = stack.enter_context(http_server(answer))
        path = write_kubeconfig(
            tmp_path / "config", {"server": f"http://127.0.0.1:{port}"}, user or {}
        )
        return await stack.enter_async_context(connect(path, None))

    async with AsyncExitStack() as stack:
        yield start
