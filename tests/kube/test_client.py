import asyncio
import json
import tempfile

import msgspec
import pytest

from kubehop.errors import RefusedError, UnreachableError
from kubehop.kube.client import ApiError, connect
from kubehop.kube.connection import session
from tests.loopback import free_ports, self_signed
from tests.real_api import embedded

pytestmark = pytest.mark.real

NAMESPACE = "/api/v1/namespaces/default"
MAPS = f"{NAMESPACE}/configmaps"


class Metadata(msgspec.Struct):
    name: str


class Named(msgspec.Struct):
    metadata: Metadata


async def whoami(api):
    review = await api.create("/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
    return review["status"]["userInfo"]["username"]


@pytest.fixture
def login(real_api, tmp_path):
    return lambda **parts: connect(real_api.write_kubeconfig(tmp_path / "config", **parts), None)


async def test_an_objects_life(api):
    path = f"{MAPS}/life"
    await api.create(MAPS, {"metadata": {"name": "life"}}, dryRun="All")
    assert await api.find(path) is None
    created = await api.create(MAPS, {"metadata": {"name": "life"}, "data": {"a": "1"}})
    await api.replace(path, created | {"data": {"a": "2", "b": "2"}})
    with pytest.raises(ApiError, match="has been modified") as caught:
        await api.replace(path, created)
    assert (caught.value.status, caught.value.reason) == (409, "Conflict")
    assert await api.patch(path, {"data": {"a": None}}) == await api.get(path)
    assert (await api.find(path))["data"] == {"b": "2"}
    assert (await api.delete(path))["status"] == "Success"
    assert await api.delete(path) == {}


async def test_a_list_is_paged_and_typed(api):
    names = [f"page{n}" for n in range(5)]
    for name in names:
        await api.create(MAPS, {"metadata": {"name": name, "labels": {"paged": "yes"}}})
    typed = await api.list(MAPS, Named, labelSelector="paged=yes", limit=2)
    assert [item.metadata.name for item in typed] == names
    plain = await api.list(MAPS, dict, labelSelector="paged")
    assert [item["metadata"]["name"] for item in plain] == names
    assert await api.list(MAPS, dict, labelSelector="paged=no") == []


async def test_raw_keeps_a_query(api):
    assert await api.raw("/readyz") == b"ok"
    assert b"[+]etcd ok" in await api.raw("/readyz?verbose")


async def test_a_refused_eviction_surfaces_with_its_cause(api):
    metadata = {"name": "guarded", "labels": {"app": "guarded"}}
    spec = {"containers": [{"name": "main", "image": "none"}]}
    await api.create(f"{NAMESPACE}/pods", {"metadata": metadata, "spec": spec})
    await api.patch(f"{NAMESPACE}/pods/guarded/status", {"status": {"phase": "Running"}})
    budget = {"minAvailable": 1, "selector": {"matchLabels": metadata["labels"]}}
    budgets = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
    await api.create(budgets, {"metadata": metadata, "spec": budget})
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata}
    with pytest.raises(ApiError, match="disruption budget") as caught:
        await api.create(f"{NAMESPACE}/pods/guarded/eviction", eviction)
    assert caught.value.status == 429
    assert "guarded" in caught.value.causes[0]


async def test_no_key_is_left_on_disk_and_the_kubeconfig_stays(real_api, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    before = real_api.kubeconfig.read_bytes()
    async with connect(real_api.kubeconfig, "test") as api:
        assert (api.server, await whoami(api)) == (real_api.server, "admin")
        assert not list(tmp_path.iterdir())
    assert real_api.kubeconfig.read_bytes() == before


async def test_a_token_file_and_missing_rights(login, real_api, tmp_path):
    (tmp_path / "token").write_text(f"{real_api.plain_token}\n")
    async with login(user={"tokenFile": "token"}) as api:
        with pytest.raises(ApiError, match='403: nodes is forbidden: User "nobody"'):
            await api.list("/api/v1/nodes", dict)


async def test_impersonation(login, real_api):
    async with login(user={"token": real_api.admin_token, "as": "someone"}) as api:
        assert await whoami(api) == "someone"


async def test_a_plugin_runs_again_only_when_its_answer_is_stale(
    login, real_api, tmp_path, monkeypatch
):
    answers = [
        {"token": real_api.plain_token, "expirationTimestamp": "2000-01-01T00:00:00Z"},
        {"token": "revoked"},
        {
            "clientCertificateData": real_api.certificate.read_text(),
            "clientKeyData": real_api.key.read_text(),
        },
    ]
    queue = tmp_path / "queue"
    queue.write_text("".join(json.dumps({"status": answer}) + "\n" for answer in answers))
    (tmp_path / "plugin").write_text('#!/bin/sh\nhead -n 1 "$QUEUE"; sed -i 1d "$QUEUE"')
    (tmp_path / "plugin").chmod(0o700)
    plugin = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": "./plugin",
        "env": [{"name": "QUEUE", "value": str(queue)}],
        "provideClusterInfo": True,
    }
    monkeypatch.setattr(session, "_LOGIN_PAUSE", 0)
    async with login(user={"exec": plugin}) as api:
        assert await asyncio.gather(whoami(api), whoami(api)) == ["admin", "admin"]
    with pytest.raises(RefusedError, match="printed no ExecCredential"):
        await login(user={"exec": plugin}).__aenter__()


async def test_rejected_credentials(login):
    async with login(user={"token": "s3cret"}) as api:
        with pytest.raises(RefusedError, match="rejected the credentials") as caught:
            await api.retrying_for(0.1).get(NAMESPACE)
    assert "s3cret" not in str(caught.value)


async def test_a_wrong_authority_or_server_name(login, tmp_path):
    other = embedded(self_signed(tmp_path, "other")[0])
    for cluster in ({"certificate-authority-data": other}, {"tls-server-name": "other"}):
        async with login(cluster=cluster) as api:
            with pytest.raises(RefusedError, match="is not trusted by"):
                await api.get(NAMESPACE)


@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_a_server_name_behind_a_proxy(login, real_api, scheme):
    async def pump(reader, writer):
        while data := await reader.read(2**16):
            writer.write(data)
        writer.close()

    async def tunnel(reader, writer):
        if scheme == "http":
            await reader.readuntil(b"\r\n\r\n")
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            await reader.readexactly(3)
            writer.write(b"\5\0")  # No login is needed.
            await reader.readuntil(b"localhost")
            await reader.readexactly(2)
            writer.write(b"\5\0\0\1" + bytes(6))
        upstream = await asyncio.open_connection("127.0.0.1", real_api.server.rpartition(":")[2])
        await asyncio.gather(pump(reader, upstream[1]), pump(upstream[0], writer))

    async with await asyncio.start_server(tunnel, "127.0.0.1") as proxy:
        cluster = {
            "server": f"https://localhost:{free_ports(1)[0]}",
            "tls-server-name": "kubernetes",
            "proxy-url": f"{scheme}://127.0.0.1:{proxy.sockets[0].getsockname()[1]}",
        }
        async with login(cluster=cluster) as api:
            assert await whoami(api) == "admin"


async def test_patience_outlasts_a_restart(api, real_api):
    before = await api.get(NAMESPACE)
    real_api.stop()
    api = api.retrying_for(0)
    with pytest.raises(UnreachableError, match=f"{real_api.server} is not answering"):
        await api.get(NAMESPACE)
    api = api.retrying_for(120)
    after, _ = await asyncio.gather(api.get(NAMESPACE), asyncio.to_thread(real_api.start))
    assert after == before
