"""A restored API server has every key that the snapshot needs. A real one wrote the data."""

import base64
import json
import subprocess

import pytest

from kubehop import yamlio
from kubehop.config.encryption import read_encryption_config, written_with
from kubehop.errors import RefusedError
from kubehop.kube.client import connect
from kubehop.model import layout
from kubehop.plan.restore import keys
from tests.loopback import daemon, free_ports, listening, node_program
from tests.real_api import RealApi

pytestmark = pytest.mark.real

PATH = "/etc/enc/enc.yaml"
PROVIDERS = {"secrets": "aescbc", "configmaps": "aesgcm", "serviceaccounts": "secretbox"}


def config(letter, name="key1"):
    key = {"name": name, "secret": base64.b64encode(letter.encode() * 32).decode()}
    resources = [
        {"resources": [resource], "providers": [{provider: {"keys": [key]}}, {"identity": {}}]}
        for resource, provider in PROVIDERS.items()
    ]
    kind = {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration"}
    return yamlio.dump(kind | {"resources": resources})


class Store:
    """An etcd with one object of each kind, sealed with the key `a`."""

    def __init__(self, folder, binary, etcdctl, port):
        self.folder, self.binary, self.etcdctl, self.port = folder, binary, etcdctl, port

    async def through_api(self, text, work):
        (self.folder / "enc.yaml").write_text(text)
        server = RealApi(self.folder, self.binary, *free_ports(1), self.port)
        server._command.append(f"--encryption-provider-config={self.folder}/enc.yaml")
        server.start()
        try:
            async with connect(server.kubeconfig, None) as api:
                return [await work(api, f"/api/v1/namespaces/default/{each}") for each in PROVIDERS]
        finally:
            server.stop()

    async def objects(self):
        def get(resource):
            key = f"/registry/{resource}/default/sealed"
            listed = json.loads(subprocess.check_output([*self.etcdctl, "get", key, "-wjson"]))
            return [(key, base64.b64decode(each["value"])) for each in listed.get("kvs", ())]

        if not get("secrets"):
            sealed = {"metadata": {"name": "sealed"}}
            await self.through_api(config("a"), lambda api, path: api.create(path, sealed))
        return [only for [only] in map(get, PROVIDERS)]

    async def copy_to(self, pair):
        for key, value in await self.objects():
            assert value.startswith(b"k8s:enc:")
            pair.etcdctl("put", key, stdin=value)
        pair.mount("/etc/enc", "/etc/enc", f"--encryption-provider-config={PATH}")


@pytest.fixture(scope="module")
def store(binaries, node_root, tmp_path_factory):
    folder, (port, peer_port) = tmp_path_factory.mktemp("store"), free_ports(2)
    url = f"http://127.0.0.1:{port}"
    etcd = [
        *node_program(node_root, "etcd"),
        *(f"--data-dir={folder}/etcd", f"--listen-peer-urls=http://127.0.0.1:{peer_port}"),
        *(f"--listen-client-urls={url}", f"--advertise-client-urls={url}", "--unsafe-no-fsync"),
    ]
    etcdctl = [*node_program(node_root, "etcdctl"), f"--endpoints={url}"]
    with daemon(etcd, folder / "etcd.log", lambda: listening(port)):
        yield Store(folder, binaries("1.32.3") / "kube-apiserver", etcdctl, port)


def test_keys_are_compared_by_their_secrets():
    first, again, other = (read_encryption_config(config(each), PATH).keyring for each in "aab")
    assert keys.key_changes(first, again) == []
    assert len(keys.key_changes(first, other)) == len(PROVIDERS) + 1


async def test_the_first_bytes_tell_two_keys_of_one_name_apart(store):
    right, wrong = (read_encryption_config(config(letter), PATH) for letter in "ab")
    for (_, value), resource in zip(await store.objects(), PROVIDERS, strict=True):
        assert written_with(value[:100], [wrong, right]) == right.keyring[resource][0]
        assert not written_with(value[:100], [wrong]).fingerprint
        assert not written_with(value[:30], [right]).fingerprint


async def test_a_replaced_key_comes_back_and_the_newer_one_is_kept(pair, store):
    await store.copy_to(pair)
    # Keys that only an old revision and a deleted object have are not needed.
    for number in range(40):
        pair.etcdctl("put", f"/registry/secrets/a/{number % 2}", "k8s:enc:aescbc:v1:gone:" * 50)
    pair.etcdctl("put", "/registry/secrets/a/0", "plain")
    pair.etcdctl("del", "/registry/secrets/a/1")
    pair.cp.put(PATH, config("a"))
    folder = await pair.back_up()
    pair.cp.put(PATH, config("b", "key2"))
    done = await pair.restore(folder)
    assert pair.cp.read(PATH) == config("a")
    assert pair.cp.read(f"{layout.HOME}/restore/{done.attempt.id}{PATH}") == config("b", "key2")
    for resource, provider in PROVIDERS.items():
        assert (
            f"New {resource} will be written with the {provider} key 'key1' from the backup (if it "
            f"has leaked, rotate it again), and not with the {provider} key 'key2'"
        ) in pair.question
    assert "The restored API server lacks the aescbc key 'key2', the aesgcm" in pair.question


async def test_the_question_says_that_a_restore_turns_encryption_off(pair):
    folder = await pair.back_up()
    pair.cp.put(PATH, config("a"))
    pair.mount("/etc/enc", "/etc/enc", f"--encryption-provider-config={PATH}")
    await pair.restore(folder)
    assert "New secrets will be written with identity (plain text)" in pair.question
    assert pair.cp.read(PATH) == config("a")


async def test_a_key_that_left_the_file_before_the_backup_is_named_and_then_merged(pair, store):
    await store.copy_to(pair)
    pair.cp.put(PATH, config("b", "key2"))
    folder = await pair.back_up()
    pair.cp.put(PATH, config("b"))  # The right name on the wrong secret.
    with pytest.raises(RefusedError, match="UnreadableData") as refusal:
        await pair.restore(folder)
    for provider in PROVIDERS.values():
        assert f"the {provider} key 'key1'" in str(refusal.value)
    pair.assert_untouched()

    pair.cp.put(PATH, config("a"))
    await pair.restore(folder)
    merged = pair.cp.read(PATH)
    first = yamlio.load(merged, PATH)["resources"][0]["providers"][0]
    assert first["aescbc"]["keys"][0]["name"] == "key2"
    read = await store.through_api(merged, lambda api, path: api.get(f"{path}/sealed"))
    assert [each["metadata"]["name"] for each in read] == ["sealed"] * 3
