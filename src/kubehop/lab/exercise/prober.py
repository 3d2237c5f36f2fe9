"""The process behind `Probe`. It reads a URL on a fixed schedule until its stdin closes.

Run as `python -m kubehop.lab.exercise.prober URL CA_FILE CLIENT_FILE`.
"""

import http.client
import select
import ssl
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from urllib.parse import urlsplit

import msgspec

READS_PER_SECOND = 10
TIMEOUT_SECONDS = 10


class Failure(msgspec.Struct, frozen=True):
    at: float  # when the request was sent, in seconds since the epoch
    error: str


class ProbeResult(msgspec.Struct, frozen=True):
    total: int
    slowest: float  # in seconds, failed requests included
    failures: tuple[Failure, ...]

    @property
    def failed(self) -> int:
        return len(self.failures)


def read(url: str, tls: ssl.SSLContext) -> str | None:
    """Send one GET on a new connection, with no retry. Returns what went wrong."""
    parts = urlsplit(url)
    connection = http.client.HTTPSConnection(parts.netloc, timeout=TIMEOUT_SECONDS, context=tls)
    try:
        connection.request("GET", parts.path)
        response = connection.getresponse()
        body = response.read()
    except (OSError, http.client.HTTPException) as error:
        return f"{type(error).__name__}: {error}"
    finally:
        connection.close()
    return None if response.status == 200 else f"HTTP {response.status}: {body[:200]!r}"


def measure(request: Callable[[], str | None], stopped: Callable[[float], bool]) -> ProbeResult:
    """Send requests until `stopped`, which waits up to so many seconds, says so."""

    def timed() -> tuple[float, Failure | None]:
        sent, start = time.time(), time.monotonic()
        error = request()
        return time.monotonic() - start, Failure(sent, error) if error else None

    requests: list[Future[tuple[float, Failure | None]]] = []
    # Threads enough that none queues, even if each waits out its connect, handshake and read.
    with ThreadPoolExecutor(3 * TIMEOUT_SECONDS * READS_PER_SECOND) as pool:
        began = time.monotonic()
        while True:
            requests.append(pool.submit(timed))
            due = began + len(requests) / READS_PER_SECOND
            if stopped(max(0, due - time.monotonic())):
                break
    durations, failures = zip(*(each.result() for each in requests), strict=True)
    return ProbeResult(len(requests), max(durations), tuple(filter(None, failures)))


def main(url: str, ca_file: str, client_file: str) -> None:
    tls = ssl.create_default_context(cafile=ca_file)
    tls.load_cert_chain(client_file)
    print("started", flush=True)
    result = measure(
        lambda: read(url, tls),
        lambda seconds: bool(select.select([sys.stdin], [], [], seconds)[0]),
    )
    print(msgspec.json.encode(result).decode())


if __name__ == "__main__":
    main(*sys.argv[1:])
