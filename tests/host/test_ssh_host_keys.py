"""Host keys are checked, whatever ssh_config says."""

import pytest

from kubehop.errors import RefusedError
from tests.host.real_sshd import fleet, keygen, new_key, public, sshd, whoami  # noqa: F401

# ruff: noqa: F811
pytestmark = pytest.mark.real


async def test_an_unknown_key_is_accepted_only_on_request_and_then_known(fleet, sshd, tmp_path):
    (tmp_path / "known").write_text("# no final newline")
    with pytest.raises(RefusedError, match=r"cp1: .*unknown.*--accept-new-host-keys") as caught:
        await whoami(fleet("StrictHostKeyChecking no"))
    assert keygen("-l", "-f", sshd.host_key).split()[1] in str(caught.value)
    assert await whoami(fleet(accept_new_host_keys=True)) == "root"
    assert await whoami(fleet()) == "root"


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa", "rsa"])
async def test_a_changed_key_is_never_accepted(fleet, sshd, tmp_path, kind):
    other = public(new_key(tmp_path / "other", kind))
    (tmp_path / "known").write_text(f"[127.0.0.1]:{sshd.port} {other}")
    with pytest.raises(RefusedError, match=r"cp1: the host key .* has changed"):
        await whoami(fleet(accept_new_host_keys=True))


async def test_a_host_is_trusted_through_a_certificate_that_names_the_node(fleet, sshd, tmp_path):
    authority = public(sshd.authority)
    (tmp_path / "known").write_text(f"@cert-authority * {authority}")
    assert await whoami(fleet()) == "root"


async def test_a_revoked_key_is_never_accepted(fleet, sshd, tmp_path):
    (tmp_path / "known").write_text(f"@revoked * {public(sshd.host_key)}")
    with pytest.raises(RefusedError, match="revoked"):
        await whoami(fleet(accept_new_host_keys=True))


@pytest.mark.parametrize(("entries", "name"), [("HostKeyAlias pet", "pet"), ("", "cp1")])
async def test_a_key_is_found_by_alias_or_by_node_name(fleet, sshd, tmp_path, entries, name):
    (tmp_path / "known").write_text(f"{name} {public(sshd.host_key)}")
    assert await whoami(fleet(entries)) == "root"


async def test_a_key_that_has_changed_under_the_nodes_name_is_not_taken_for_new(fleet, tmp_path):
    (tmp_path / "known").write_text(f"cp1 {public(new_key(tmp_path / 'other'))}")
    with pytest.raises(RefusedError, match="the host key of cp1 has changed"):
        await whoami(fleet(accept_new_host_keys=True))


async def test_a_jump_hosts_key_is_checked_too(fleet, sshd, tmp_path):
    (tmp_path / "known").write_text(f"[127.0.0.1]:* {public(sshd.host_key)}")
    entries = "StrictHostKeyChecking no\nNoHostAuthenticationForLocalhost yes\nHost 127.*\n"
    with pytest.raises(RefusedError, match=r"at the bastion, the host key of \[::1\].* unknown"):
        await whoami(fleet(f"{entries} ProxyJump [::1]"))


async def test_a_new_key_that_cannot_be_recorded_is_refused(fleet, tmp_path):
    with pytest.raises(RefusedError, match="Cannot record a new host key"):
        await whoami(fleet(f"UserKnownHostsFile {tmp_path}/known/x", accept_new_host_keys=True))


async def test_a_new_key_holds_for_the_run_where_no_file_records_it(fleet, sshd):
    async with fleet("UserKnownHostsFile /dev/null", accept_new_host_keys=True) as nodes:
        await nodes.host("cp1", "127.0.0.1").run("true")
        recorded = (nodes._scratch.folder / "known_hosts").read_text()
    assert public(sshd.host_key).split()[1] in recorded
