"""Several scripts in one round trip, under dash in a copy of a lab node."""

import asyncio
from types import SimpleNamespace

import pytest

from kubehop.host.batch import Batch
from kubehop.host.transport import CommandError
from kubehop.observe.hosts.environment import visit
from kubehop.observe.nodes import read_node
from tests.host.real_node import WORKER, host, plain_http, registries  # noqa: F401
from tests.plan.example import NEW, cluster

pytestmark = pytest.mark.real


class Counted:
    def __init__(self, inner):
        self.name, self.trips, self._inner = inner.name, 0, inner

    async def run(self, *words, **options):
        self.trips += 1
        return await self._inner.run(*words, **options)


@pytest.fixture
def counted(host):  # noqa: F811
    return Counted(host)


async def test_each_script_ends_as_it_would_alone(counted):
    text = 'printf "[%s]" "$@"; cat; seq 9000; seq 3000 >&2; exit $#'
    calls = [(["", "a b\n", "$(id) *", "-n"][: n % 5], bytes(range(n * 20))) for n in range(11)]

    def ask(target):
        return asyncio.gather(*(target.run(text, *a, stdin=i, check=False) for a, i in calls))

    batch = Batch(counted)
    together = await ask(batch)
    assert counted.trips == 1
    assert together == await ask(counted)
    assert batch.clock[0] <= 0 <= batch.clock[1]


async def test_a_failure_reaches_only_its_caller(counted):
    batch = Batch(counted)
    failed, fine = await asyncio.gather(
        batch.run("echo no >&2; exit 3"), batch.run("echo yes"), return_exceptions=True
    )
    assert isinstance(failed, CommandError)
    assert (failed.result.status, failed.result.stderr, fine.text) == (3, "no\n", "yes\n")
    assert (await batch.run("echo later")).text == "later\n"


async def test_a_workers_round_trips_do_not_grow_with_its_images(counted, host, registries):  # noqa: F811
    full, _ = registries
    settings = await plain_http(host, full)
    await host.write("/etc/containerd/config.toml", f"version = 2\n{settings}")
    access = SimpleNamespace(host=lambda _: counted, just_read={})
    await read_node(access, cluster(), WORKER, for_plan=True)
    assert counted.trips == 1
    images = {f"{full}/kube-proxy:v{number}": NEW for number in range(1, 10)}
    seen = await visit(counted, WORKER, images, [])
    assert [image.state for image in seen.images] == ["pullable", *["absent"] * 8]
    assert counted.trips == 2
