"""Which changes of encryption keys are safe. tests/e2e/test_encryption.py has real servers."""

import base64
import json
import os
from types import SimpleNamespace

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from msgspec.structs import replace

from kubehop.checks.encryption import ConfigChange, check_encryption, resources_at_risk
from kubehop.config.encryption import read_encryption_config, written_with
from kubehop.errors import InputError
from kubehop.host.transport import Result
from kubehop.model.cluster.encryption import PLAIN, Encryption, EncryptionKey, NodeKeys
from kubehop.model.layout import APISERVER
from kubehop.model.planning.plan import Hop
from kubehop.model.planning.steps import Send, Swap
from kubehop.observe.encryption import _read_node
from tests.plan.example import OLD as VERSION
from tests.plan.example import cluster

OLD, NEW = (EncryptionKey("aescbc", name, name) for name in ("old", "new"))
THREE = ("cp1", "cp2", "cp3")


def keys(now, after, loaded=True):
    return NodeKeys("/etc/enc/enc.yaml", {"secrets": now}, loaded, {"secrets": after})


def verdict(nodes, stored):
    names = THREE[: len(nodes)]
    in_use = dict.fromkeys(resources_at_risk(nodes), stored)
    encryption = Encryption(dict(zip(names, nodes, strict=True)), in_use)
    hop = Hop(VERSION, tuple(Swap(name, VERSION, (), restart=(APISERVER,)) for name in names), ())
    findings = list(check_encryption(replace(cluster(*names), encryption=encryption), [hop]))
    if not findings:
        return "safe"
    return "waivable" if all(each.waivable for each in findings) else "refused"


@pytest.mark.parametrize(
    ("now", "after", "stored", "of_three", "of_one"),
    [
        ((OLD,), (OLD, NEW), (OLD,), "safe", "safe"),
        ((OLD, NEW), (NEW, OLD), (OLD,), "safe", "safe"),
        ((NEW, OLD), (NEW,), (NEW,), "safe", "safe"),
        ((PLAIN,), (PLAIN, NEW), (PLAIN,), "safe", "safe"),
        ((OLD,), (NEW, OLD), (OLD,), "refused", "safe"),
        ((PLAIN,), (NEW, PLAIN), (PLAIN,), "refused", "safe"),
        ((NEW, OLD), (NEW,), (NEW, OLD), "refused", "refused"),
        ((NEW, PLAIN), (NEW,), (NEW, PLAIN), "refused", "refused"),
        ((OLD, NEW), (NEW,), (), "refused", "refused"),
    ],
)
def test_a_change_on_every_node(now, after, stored, of_three, of_one):
    assert verdict([keys(now, after)] * 3, stored) == of_three
    assert verdict([keys(now, after)], stored) == of_one


def test_a_safe_change_that_was_cut_off_can_be_finished():
    done, waiting = keys((NEW, OLD), (NEW, OLD)), keys((OLD, NEW), (NEW, OLD))
    assert verdict([done, waiting, waiting], (OLD, NEW)) == "safe"


def test_a_restart_onto_a_file_that_was_saved_by_hand():
    same, other = keys((OLD,), (OLD,)), keys((NEW,), (NEW,), loaded=False)
    lost = EncryptionKey("aescbc", "old")
    assert verdict([same, other, same], (OLD,)) == "refused"
    assert verdict([other] * 3, (lost,)) == "waivable"
    assert verdict([keys((NEW, OLD), (NEW, OLD), loaded=False)] * 3, (OLD,)) == "waivable"
    assert verdict([keys((OLD, NEW), (OLD, NEW), loaded=False)] * 3, (OLD,)) == "safe"


def config(provider, secret):
    key = {"name": "one", "secret": base64.b64encode(secret).decode()}
    entry = {"resources": ["secrets"], "providers": [{provider: {"keys": [key]}}]}
    return read_encryption_config(json.dumps({"resources": [entry]}), "enc.yaml")


def sealed(provider, secret, plain):
    if provider == "aesgcm":
        nonce = os.urandom(12)
        return nonce + AESGCM(secret).encrypt(nonce, plain, b"/registry/secrets/a/b")
    start = os.urandom(16)
    return start + Cipher(algorithms.AES(secret), modes.CBC(start)).encryptor().update(plain)


@pytest.mark.parametrize("provider", ["aescbc", "aesgcm"])
def test_two_keys_of_one_name_are_told_apart_by_decrypting(provider):
    wrong, right = config(provider, b"w" * 32), config(provider, b"r" * 32)
    value = f"k8s:enc:{provider}:v1:one:".encode() + sealed(provider, b"r" * 32, b"k8s\0" * 16)
    assert written_with(value, [wrong, right]) == right.keyring["secrets"][0]
    assert written_with(value, [wrong]) == EncryptionKey(provider, "one")
    assert written_with(b"k8s\0plain", [right]) == PLAIN


@pytest.mark.parametrize("text", ["resources: hunter2", "hunter2: [", "resources: [{hunter2: 1}]"])
def test_a_broken_config_is_named_and_not_quoted(text):
    with pytest.raises(InputError, match=r"enc\.yaml is not") as caught:
        read_encryption_config(text, "enc.yaml")
    assert "hunter2" not in str(caught.value)


def kms_text(version, endpoint="unix:///kms.sock"):
    provider = {"kms": {"apiVersion": version, "name": "vault", "endpoint": endpoint}}
    return json.dumps({"resources": [{"resources": ["secrets"], "providers": [provider]}]})


def kms(version):
    return read_encryption_config(kms_text(version), "enc.yaml").keyring["secrets"]


def test_a_kms_provider_is_another_key_in_another_version():
    stored = (written_with(b"k8s:enc:kms:v1:vault:sealed", []),)
    assert verdict([keys(kms("v1"), kms("v1"))], stored) == "safe"
    assert verdict([keys(kms("v1"), kms("v2"))], stored) == "refused"


def test_a_kms_provider_in_use_does_not_get_another_plugin_unasked():
    vault = kms("v2")
    assert verdict([replace(keys(vault, vault), moved=vault)], vault) == "waivable"
    second = replace(keys((OLD, *vault), (OLD, *vault)), moved=vault)
    assert verdict([second], (OLD, *vault)) == "waivable"
    assert verdict([second], (OLD,)) == "safe"
    promoted = replace(keys((OLD, *vault), (*vault, OLD)), moved=vault)
    assert verdict([promoted] * 3, (OLD,)) == "waivable"


@pytest.mark.parametrize(("endpoint", "moves"), [("unix:///kms.sock", False), ("unix:///b", True)])
async def test_the_endpoint_of_a_sent_file_is_compared_with_the_nodes(endpoint, moves):
    async def run(*_):
        return Result(0, f"1\n{kms_text('v2')}".encode(), "")

    [node, *_], path = cluster("cp1").control_planes, "/etc/enc/enc.yaml"
    change = ConfigChange(path, path, Send(path, "", kms_text("v2", endpoint)), restarts=True)
    read = await _read_node(SimpleNamespace(name="cp1", run=run), node, change)
    assert read.keys.moved == (kms("v2") if moves else ())
