"""Commands through a real API server, in the pods of a stand-in kubelet."""

import asyncio
import hashlib
import tracemalloc
from contextlib import aclosing

import pytest

from kubehop.errors import UnreachableError
from kubehop.kube.pod_transport import host as pod_host
from kubehop.kube.pod_transport.manifest import pod_for
from kubehop.kube.pod_transport.namespace import AT_ONCE, PODS
from kubehop.kube.pod_transport.transport import PodTransport
from tests.kube.stand_in_kubelet import stand_in_kubelet

pytestmark = pytest.mark.real
WAITS = 'until [ -e "$1" ]; do sleep 0.05; done; echo late'


@pytest.fixture
async def kubelet(api, tmp_path):
    async with stand_in_kubelet(api, "pod-host", tmp_path) as running:
        yield running


@pytest.fixture
async def host(api, kubelet):
    async with PodTransport(api) as transport:
        yield transport.host(kubelet.name, None)
    assert await kubelet.pods() == []
    while kubelet.serving:  # Every command ends once kubehop has hung up.
        await asyncio.wait(kubelet.serving)
    assert not [task for task in asyncio.all_tasks() if "_kept_open" in repr(task)]


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(pod_host, "_HANDSHAKE_SECONDS", 0)


async def test_a_kubelet_out_of_reach_is_named_with_the_cause(host, kubelet, impatient):
    kubelet.stop()
    with pytest.raises(UnreachableError, match=r"connection refused.*can reach this kubelet"):
        await host.run("true")
    await kubelet.start()
    assert (await host.run("echo back")).text == "back\n"


async def test_a_kubelet_that_does_not_know_the_pod_yet_is_asked_again(host, kubelet):
    kubelet.refusals = [404, 500]
    assert (await host.run("echo in")).text == "in\n"


async def test_a_token_that_a_new_api_server_rejects_at_first_is_no_final_refusal(api, kubelet):
    async with PodTransport(api.retrying_for(0)) as transport:
        kubelet.refusals = [401] * 2
        assert (await transport.host(kubelet.name, None).run("echo in")).text == "in\n"


async def test_large_input_and_output_pass_in_little_memory(host, tmp_path):
    (large := tmp_path / "large").write_bytes(bytes(range(256)) * 2**17)
    wanted, found = hashlib.sha256(large.read_bytes()).hexdigest(), hashlib.sha256()
    await host.run("true")
    tracemalloc.start()
    try:
        received = await host.run("sha256sum", stdin=large)
        async for chunk in host.stream('cat "$1"', str(large)):
            found.update(chunk)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert received.text[:64] == found.hexdigest() == wanted
    assert peak < large.stat().st_size / 4


async def test_many_calls_at_once_get_their_own_answers(host):
    inputs = [bytes([number]) * 5000 * number for number in range(40)]
    results = await asyncio.gather(*(host.run("cat", stdin=each) for each in inputs))
    assert [result.stdout for result in results] == inputs


async def test_a_cut_connection_is_no_success(host, kubelet, tmp_path):
    async with aclosing(host.stream(f"echo first; {WAITS}", str(tmp_path / "go"))) as chunks:
        await anext(chunks)
        kubelet.cut()
        with pytest.raises(UnreachableError, match="was interrupted"):
            [chunk async for chunk in chunks]
    (tmp_path / "go").touch()
    assert (await host.run("echo back")).text == "back\n"


async def test_a_call_that_is_given_up_does_not_answer_the_next(host, tmp_path):
    with pytest.raises(UnreachableError, match=r"no result in 0\.1 s"):
        await host.run(WAITS, str(tmp_path / "go"), timeout=0.1)
    async with aclosing(host.stream(f"echo first; {WAITS}", str(tmp_path / "go"))) as chunks:
        await anext(chunks)
    (tmp_path / "go").touch()
    assert (await host.run("echo own")).text == "own\n"


async def test_a_served_certificate_is_seen(api, host, real_api):
    port = int(real_api.server.rpartition(":")[2])
    assert await host.served_certificate("127.0.0.1", port) == await api.served_certificate()


async def test_calls_share_one_exec_whose_command_holds_nothing_of_them(host, kubelet):
    assert (await host.run("cd /tmp; umask 077; exit 3", check=False)).status == 3
    await host.run("true", stdin=bytes(2**20))
    assert (await host.run('echo "$1"', "hunter2")).text == "hunter2\n"
    [command] = kubelet.commands
    assert "hunter2" not in " ".join(command)


async def test_a_job_that_a_script_leaves_behind_holds_up_no_call(host, tmp_path):
    await host.run(f"({WAITS}) >/dev/null 2>&1 &", str(tmp_path / "go"))
    assert (await host.run("echo next")).text == "next\n"
    (tmp_path / "go").touch()


@pytest.mark.parametrize("mishap", ["cut", "freeze"])
async def test_idle_shells_that_are_lost_cost_no_call_and_run_none_twice(
    host, kubelet, tmp_path, monkeypatch, mishap
):
    await asyncio.gather(*(host.run("true") for _ in range(3)))
    monkeypatch.setattr(pod_host, "_IDLE_SHELL_SECONDS", 0.1)
    getattr(kubelet, mishap)()
    await host.run('echo once >>"$1"', str(tmp_path / "ran"))
    kubelet.thaw()
    assert (tmp_path / "ran").read_text() == "once\n"


async def test_a_runtime_that_fails_to_start_the_shell_is_asked_again(host, kubelet):
    kubelet.failures = ["container is in CONTAINER_EXITED state"]
    assert (await host.run("echo in")).text == "in\n"


async def test_a_runtime_that_keeps_failing_is_quoted(host, kubelet, impatient):
    kubelet.failures = ["OCI runtime exec failed"] * 2
    with pytest.raises(UnreachableError, match=r"pod-host: .*OCI runtime exec failed"):
        await host.run("true")


async def test_a_pod_that_was_deleted_is_replaced(api, host, kubelet):
    await host.run("true")
    [pod] = await kubelet.pods()
    await api.delete(f"{PODS}/{pod['metadata']['name']}", AT_ONCE)
    kubelet.cut()
    assert (await host.run("echo again")).text == "again\n"
    assert len(await kubelet.pods()) == 1


async def test_a_script_whose_output_nobody_reads_any_more_ends(host, kubelet, tmp_path):
    async with aclosing(host.stream('yes; touch "$1"', str(tmp_path / "ended"))) as chunks:
        await anext(chunks)
        kubelet.cut()
    await host.run(WAITS, str(tmp_path / "ended"))


async def test_a_killed_runs_pod_that_ends_during_this_run_is_removed_too(api, kubelet):
    node = await api.get(f"/api/v1/nodes/{kubelet.name}")
    async with PodTransport(api) as transport:
        await transport.host(kubelet.name, None).run("true")
        for name in ("ended", "in-use"):
            await api.create(PODS, pod_for(node, name, "pause", may_pull=False))
        while any(pod["status"]["phase"] == "Pending" for pod in await kubelet.pods()):
            await asyncio.sleep(0.05)
        await api.patch(f"{PODS}/ended/status", {"status": {"phase": "Succeeded"}})
    assert [pod["metadata"]["name"] for pod in await kubelet.pods()] == ["in-use"]
    await api.delete(f"{PODS}/in-use", AT_ONCE)
