"""Serves /healthz, and Prometheus metrics that are read off the resource."""

import asyncio
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import get_args

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector
from prometheus_client import generate_latest as exposition
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from kubehop.errors import InputError
from kubehop.operator.controller import Controller
from kubehop.operator.resource import Phase, status_of

_HEALTH_SECONDS = 10


class _Metrics(Collector):
    def __init__(self, controller: Controller) -> None:
        self._controller = controller

    def collect(self) -> Iterator[Metric]:
        status = status_of(self._controller.resource or {})
        phases = GaugeMetricFamily("kubehop_phase", "1 for the present phase.", labels=["phase"])
        for phase in get_args(Phase):
            phases.add_metric([phase], phase == status.phase)
        yield phases
        rounds = CounterMetricFamily("kubehop_rounds", "Rounds by their end.", labels=["result"])
        for result, number in self._controller.rounds.items():
            rounds.add_metric([result], number)
        yield rounds
        if status.awaiting:
            yield GaugeMetricFamily(
                "kubehop_awaiting_since_timestamp_seconds",
                "Since when the operator waits for the same thing.",
                status.awaiting.since.timestamp(),
            )
        if status.certificates_expire:
            yield GaugeMetricFamily(
                "kubehop_certificates_expire_timestamp_seconds",
                "When the first certificate that the operator renews expires.",
                status.certificates_expire.timestamp(),
            )


@contextmanager
def serving(controller: Controller, host: str, port: int) -> Iterator[None]:
    """Serve in a thread while the block runs. An empty host stands for all addresses."""
    loop, registry = asyncio.get_running_loop(), CollectorRegistry()
    registry.register(_Metrics(controller))
    ProcessCollector(registry=registry)

    class Handler(BaseHTTPRequestHandler):
        timeout = _HEALTH_SECONDS

        def do_GET(self) -> None:
            if self.path.partition("?")[0] == "/metrics":
                self._answer(exposition(registry), CONTENT_TYPE_LATEST)
            elif self.path != "/healthz":
                self.send_error(HTTPStatus.NOT_FOUND)
            elif _answers(loop):  # An API that is away is no reason to restart the operator.
                self._answer(b"ok\n", "text/plain")
            else:
                self.send_error(HTTPStatus.SERVICE_UNAVAILABLE)

        def _answer(self, body: bytes, kind: str) -> None:
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            """Log nothing. Probes come every few seconds."""

    is_ipv6 = ":" in host or (not host and socket.has_dualstack_ipv6())

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if is_ipv6 else socket.AF_INET

    try:
        server = Server((host, port), Handler)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another with --listen."
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


def _answers(loop: asyncio.AbstractEventLoop) -> bool:
    answered = threading.Event()
    loop.call_soon_threadsafe(answered.set)
    return answered.wait(_HEALTH_SECONDS)
