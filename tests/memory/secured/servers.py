"""The keys of a running static pod: the files that its flags named, as they were at its start."""

from functools import cache

from kubehop import yamlio
from kubehop.model.layout import APISERVER
from tests.memory.secured import chains
from tests.memory.secured.chains import Login


def loaded(machine, part, *flags):
    """Return the content of the files of these flags. A flag that is not set adds nothing."""
    values = dict(word.partition("=")[::2] for word in machine.processes[part].argv)
    return "".join(machine.loaded[part][values[flag]] for flag in flags if flag in values)


def end_of(machine, part, authority, *own):
    return Login(loaded(machine, part, authority), loaded(machine, part, *own))


def api_server(machine):
    own = ("--tls-cert-file", "--tls-private-key-file")
    return end_of(machine, APISERVER, "--client-ca-file", *own)


def signing_key(machine, part=APISERVER):
    """Return the ID of the key with which it signs tokens."""
    flags = ("--service-account-signing-key-file", "--service-account-private-key-file")
    return chains.key_id(chains.public_pem(loaded(machine, part, *flags)))


def token_keys(machine):
    text = loaded(machine, APISERVER, "--service-account-key-file")
    return list(map(chains.key_id, chains.blocks(text)))


def sealed(cluster):
    """Return the encryption key that each Secret was written with."""
    return {name: each.get("sealed") for name, each in cluster.api.objects["secrets"].items()}


def encryption_keys(machine):
    """List each key for Secrets, as `NAME SECRET`. None stands for plain text."""
    return _keys_in(loaded(machine, APISERVER, "--encryption-provider-config"))


@cache
def _keys_in(config):
    if not config:
        return [None]
    [entry], keys = yamlio.load(config, "the encryption config")["resources"], []
    assert entry["resources"] == ["secrets"], "only Secrets are encrypted in memory"
    for provider in entry["providers"]:
        own = () if "identity" in provider else provider["secretbox"]["keys"]
        keys += [f"{key['name']} {key['secret']}" for key in own] or [None]
    return keys
