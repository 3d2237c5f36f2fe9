"""A Lease is freed only if its holder is known to have ended."""

import asyncio
from types import SimpleNamespace

import pytest

from kubehop.model.layout import SCHEDULER, STATIC_PODS
from kubehop.steps.precautions.leaders import freeing_leases


class Leases:
    def __init__(self, holder):
        self.holder = holder

    def briefly(self):
        return self

    async def get(self, path):
        return {"spec": {"holderIdentity": self.holder if path.endswith(SCHEDULER) else ""}}

    find = get

    async def replace(self, _, lease):
        self.holder = lease["spec"]["holderIdentity"]


async def holder_after(journal, hostnames=("a", "b"), successor=None, parts=STATIC_PODS):
    api = Leases("a_1")
    nodes = [SimpleNamespace(machine=SimpleNamespace(hostname=each)) for each in hostnames]
    run = SimpleNamespace(access=SimpleNamespace(api=api), control_planes=nodes)
    async with freeing_leases(run, nodes[0], parts) as hear:
        api.holder = successor or api.holder
        hear(journal)
        await asyncio.sleep(0)
        during = api.holder
    assert api.holder == during
    return during


async def test_it_is_freed_while_the_job_still_runs():
    assert await holder_after("awaiting etcd") == ""


@pytest.mark.parametrize(
    ("case", "holder"),
    [
        ({"journal": "stopping etcd"}, "a_1"),
        ({"hostnames": ("b", "a")}, "a_1"),
        ({"hostnames": ("a", "a")}, "a_1"),
        ({"hostnames": ("a", "")}, "a_1"),
        ({"parts": ("kube-apiserver",)}, "a_1"),
        ({"successor": "a_2"}, "a_2"),
    ],
)
async def test_a_leader_that_may_be_alive_keeps_it(case, holder):
    assert await holder_after(**{"journal": "awaiting etcd"} | case) == holder
