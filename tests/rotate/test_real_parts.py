"""What the rotations count on, asked of a real etcd, API server and controller-manager."""

import base64
import json
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding

from kubehop.errors import RefusedError
from kubehop.goals.rotate import pki
from kubehop.goals.rotate.ca.files import Trust
from kubehop.goals.rotate.ca.published import EXTENSIONS, publish
from kubehop.goals.rotate.encryption.config import new_key, rotated_resources, with_key
from kubehop.goals.rotate.encryption.scheme import EncryptionKey
from kubehop.goals.rotate.scheme import Turn
from kubehop.goals.rotate.tokens.holders import key_id, pods_with_token, token_secrets
from kubehop.goals.rotate.tokens.reissue import reissue_secrets
from kubehop.host.scripts import script
from kubehop.kube.client import connect
from kubehop.model.records import Rotation
from kubehop.model.value import Document
from tests.operator.tools import install_crd, resource
from tests.rotate.authority import PKI, authorities, posed
from tests.rotate.real_parts import HOST

pytestmark = pytest.mark.real

SECRETS = "/api/v1/namespaces/kube-system/secrets"
CUSTOM = "/apis/kubehop.io/v1alpha1/kubeadmclusters"
OLD = "{keys: [{name: old, secret: MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=}]}"
CONFIG = f"""\
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
- resources: [secrets]
  providers: [aescbc: {OLD}]
- resources: [configmaps, '*.coordination.k8s.io']
  providers: [identity: {{}}]
- resources: ['*.kubehop.io']
  providers: [aesgcm: {OLD}]
- resources: ['*.*']
  providers: [secretbox: {OLD}]
"""


async def test_every_covered_object_gets_the_new_encryption_key(parts, files):
    now = datetime.now(UTC)
    keys, path = {"old/config.yaml": CONFIG, "new/key.yaml": new_key(now)}, parts.folder / "e.yaml"
    rotation = Rotation("encryption-key", now, {"resources": ", ".join(rotated_resources(CONFIG))})
    stages = EncryptionKey().stages(SimpleNamespace(control_planes=()), rotation)
    rewrite, verify = (task.perform for task in stages[2].tasks)

    def start(place):
        path.write_text(with_key(CONFIG, keys["new/key.yaml"], place))
        parts.start_api(files, f"--encryption-provider-config={path}")

    parts.start_etcd(files)
    start("last")
    async with parts.connect(files) as api:
        await api.create(SECRETS, {"metadata": {"name": "a"}, "stringData": {"b": "swordfish"}})
        await install_crd(api)
        await api.retrying_for(30).create(CUSTOM, resource({}))
        start("first")
        turn = Turn(parts.run_with(api), rotation, keys)
        with pytest.raises(RefusedError, match=r"still holds secrets .* aescbc key 'old'"):
            await verify(turn)
        await rewrite(turn)
        await verify(turn)
        start("alone")
        assert base64.b64decode((await api.get(f"{SECRETS}/a"))["data"]["b"]) == b"swordfish"
        assert len(await api.list(CUSTOM, Document)) == 1


async def test_tokens_are_told_by_their_key_and_a_secret_gets_a_new_one(parts, files, tmp_path):
    [old] = pki.keys_in(files[f"{PKI}/sa.key"])
    new = pki.key_like(old)
    both = files | {f"{PKI}/sa.pub": pki.public_pem(new) + pki.public_pem(old)}
    keys = {"old/sa.key": pki.private_pem(old), "new/sa.key": pki.private_pem(new)}
    parts.start_etcd(files)
    parts.start_api(both)
    parts.start_controllers(both)
    async with parts.connect(files) as api:
        run, accounts = parts.run_with(api), "/api/v1/namespaces/kube-system/serviceaccounts"
        await api.create(accounts, {"metadata": {"name": "robot"}})
        metadata = {"name": "a", "annotations": {"kubernetes.io/service-account.name": "robot"}}
        kind = "kubernetes.io/service-account-token"
        await api.create(SECRETS, {"metadata": metadata, "type": kind})

        async def pending():
            [secret] = await token_secrets(api)
            return None if secret.key_id == key_id(old) else "a token"

        await run.wait("", pending, 60)
        parts.start_controllers(both | {f"{PKI}/sa.key": keys["new/sa.key"]})
        await reissue_secrets(
            Turn(run, Rotation("service-account-key", datetime.now(UTC), {}), keys)
        )
        [secret], reissued = await token_secrets(api), (await api.get(f"{SECRETS}/a"))["data"]
        token = (await api.create(f"{accounts}/robot/token", {}))["status"]["token"]
    assert secret.key_id == key_id(new)
    assert not parts.refusal(
        parts.kubeconfig(files, token=base64.b64decode(reissued["token"]).decode())
    )

    for uid, name, text in (
        ("a", "token", token),
        ("b", "in/token", token),
        ("c", "ca.crt", files[f"{PKI}/ca.crt"]),
    ):
        file = tmp_path / f"pods/{uid}/volumes/kubernetes.io~projected/access/{name}"
        file.parent.mkdir(parents=True)
        file.write_text(text)
    node = SimpleNamespace(machine=None, kubelet_flag={"--root-dir": str(tmp_path)}.get)
    assert await pods_with_token(HOST, node, key_id(old)) == ["a", "b"]
    assert await pods_with_token(HOST, node, key_id(new)) == []

    async def count(kubeconfig):
        arguments = ("stale", f"--kubeconfig={kubeconfig}")
        return (await HOST.run(script("goals.rotate.tokens/tokens"), *arguments)).text

    admin = parts.kubeconfig(files)
    assert not parts.refusal(parts.kubeconfig(files, token=token))
    assert (await count(admin)).split() == ["serviceaccount_stale_tokens_total", "0"]
    assert not parts.refusal(parts.kubeconfig(files, token=overdue(token, old)))
    assert (await count(admin)).split() == ["serviceaccount_stale_tokens_total", "1"]
    with pytest.raises(RefusedError, match="Forbidden"):
        await count(parts.kubeconfig(files, token=token))


def overdue(token, key):
    """Return the token as it would be if its holder should have read it again long ago."""

    def encoded(data):
        return base64.urlsafe_b64encode(data).decode().rstrip("=")

    header, body, _ = token.split(".")
    claims = json.loads(base64.urlsafe_b64decode(f"{body}=="))
    claims["kubernetes.io"]["warnafter"] = claims["iat"] - 60
    signed = f"{header}.{encoded(json.dumps(claims).encode())}"
    return f"{signed}.{encoded(key.sign(signed.encode(), padding.PKCS1v15(), hashes.SHA256()))}"


async def test_bundles_and_the_bridge_work_until_the_old_cas_are_distrusted(parts, files):
    sides = authorities(files)
    trusting = posed(files, sides, "old", both=True)
    signing = posed(trusting, sides, "new", both=True)
    done = posed(signing, sides, "new", both=False)

    async def published(api, both):
        trusts = {name: Trust(each["new"], each["old"], both) for name, each in sides.items()}
        await publish(parts.run_with(api), trusts)
        root = await api.get("/api/v1/namespaces/default/configmaps/kube-root-ca.crt")
        data = (await api.get(EXTENSIONS))["data"]
        texts = root["data"]["ca.crt"], data["client-ca-file"], data["requestheader-client-ca-file"]
        return [len(pki.certificates_in(text)) for text in texts]

    parts.start_etcd(trusting)  # It is a stage behind, as another node's would be.
    parts.start_api(signing)
    alone = {f"{PKI}/alone.pem": done[f"{PKI}/ca.crt"]}
    parts.start_controllers(signing | alone, "alone.pem")
    for client in (files, done):  # Each knows only one of the two CAs.
        assert not parts.refusal(parts.kubeconfig(client))
        async with parts.connect(client) as api:
            assert await api.get("/api")
    async with parts.connect(signing) as api:

        async def pending():
            found = await api.find("/api/v1/namespaces/default/configmaps/kube-root-ca.crt")
            return None if found else "the first copy"

        await parts.run_with(api).wait("", pending, 60)
        assert await published(api, both=True) == [2, 2, 2]
        parts.start_etcd(done)
        parts.start_api(done)
        parts.start_controllers(done)
        assert await published(api, both=False) == [1, 1, 1]
    assert "unknown authority" in parts.refusal(parts.kubeconfig(files))
    assert "logged in" in parts.refusal(parts.kubeconfig(done, files))

    async with connect(parts.kubeconfig(files, done), None) as api:
        with pytest.raises(RefusedError, match="not trusted"):
            await api.get("/api")
        await api.session.also_trust(done[f"{PKI}/ca.crt"])
        assert await api.get("/api")
