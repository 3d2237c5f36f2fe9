"""Logins that need more of Debian: a FIDO key, a smart card, Kerberos and a newer ssh.

The key is OpenSSH's own software authenticator, and the card is SoftHSM.
"""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from kubehop.errors import RefusedError
from kubehop.host.ssh.transport import SshOptions, SshTransport
from kubehop.lab.build import layers
from tests.host.real_sshd import new_key, public, whoami
from tests.loopback import daemon, free_ports, listening

pytestmark = pytest.mark.e2e

PACKAGES = ("softhsm2", "krb5-kdc", "krb5-admin-server", "krb5-user", "openssh-tests", "opensc")
AUTHENTICATOR = "/usr/lib/openssh/regress/misc/sk-dummy/sk-dummy.so"
CARD = "/usr/lib/softhsm/libsofthsm2.so"
BOOT = r"""
set -e
cd "$1"; mount -t tmpfs tmpfs scratch; cd scratch; mkdir upper work root
mount -t overlay -o "lowerdir=$2,upperdir=upper,workdir=work" overlay root
for folder in dev proc; do mount --rbind /$folder root/$folder; done
mount --bind /tmp root/tmp
cp ../host_key root/srv/; cp ../krb5.conf root/etc/; touch root/srv/keys
echo "127.0.0.1 localhost $(uname -n)" > root/etc/hosts
exec chroot root sh -ec '
  export PATH=/usr/sbin:/usr/bin
  kdb5_util create -s -P master
  kadmin.local addprinc -pw secret root
  kadmin.local addprinc -randkey host/localhost
  kadmin.local ktadd host/localhost
  krb5kdc -n &
  mkdir -p /run/sshd /var/lib/softhsm/tokens /etc/softhsm
  echo "directories.tokendir = /var/lib/softhsm/tokens" >/etc/softhsm/softhsm2.conf
  exec /usr/sbin/sshd -D -e -f /dev/null -h /srv/host_key -o "ListenAddress 127.0.0.1:$0" \
    -o "AuthorizedKeysFile /srv/keys" -o "PerSourcePenalties no" -o "PasswordAuthentication no" \
    -o "KbdInteractiveAuthentication no" -o "GSSAPIAuthentication yes" \
    -o "GSSAPIStrictAcceptorCheck no"' "$3"
"""
KERBEROS = """
[libdefaults]
default_realm = TEST
dns_lookup_kdc = false
dns_canonicalize_hostname = false
qualify_shortname = ""
[realms]
TEST = {{
  kdc = 127.0.0.1:{port}
  kdc_listen = 127.0.0.1:{port}
  kdc_tcp_listen = 127.0.0.1:{port}
  default_principal_flags = +preauth
}}
[libdefaults]
default_ccache_name = FILE:/srv/tickets
"""


@pytest.fixture(scope="module")
def machine(node_root):
    """One root file system is both the node and the machine that has `ssh`."""
    with tempfile.TemporaryDirectory(dir="/tmp") as path:
        folder = Path(path)
        (folder / "scratch").mkdir()
        port, kdc = free_ports(2)
        (folder / "krb5.conf").write_text(KERBEROS.format(port=kdc))
        (folder / "known").write_text(f"* {public(new_key(folder / 'host_key'))}")
        lower = f"{layers.stable(*PACKAGES)}:{node_root}"
        unshare = ["unshare", "--mount", "--pid", "--kill-child"]
        command = [*unshare, "sh", "-c", BOOT, "boot", folder, lower, str(port)]
        with daemon(command, folder / "log", lambda: listening(port) and listening(kdc)) as sshd:
            inside = ["nsenter", f"-t{sshd.pid}", "--mount", "chroot", f"{folder}/scratch/root"]
            (folder / "ssh").write_text(f'#!/bin/sh\nexec {shlex.join(inside)} /usr/bin/ssh "$@"')
            (folder / "ssh").chmod(0o755)

            def run(script):
                subprocess.run([*inside, "/bin/sh", "-ec", script], check=True)

            yield SimpleNamespace(folder=folder, port=port, run=run)


@pytest.fixture
def log_in(machine, monkeypatch):
    monkeypatch.setenv("PATH", f"{machine.folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(tempfile, "tempdir", "/tmp")
    for name in ("SSH_AUTH_SOCK", "SSH_ASKPASS"):
        monkeypatch.delenv(name, raising=False)

    async def with_entries(entries):
        config = machine.folder / "config"
        config.write_text(
            f"{entries}\nHost *\nUser root\nPort {machine.port}\n"
            f"UserKnownHostsFile {machine.folder}/known"
        )
        return await whoami(SshTransport(SshOptions(config)))

    return with_entries


async def test_a_fido_key(machine, log_in):
    machine.run(
        f"ssh-keygen -q -t ed25519-sk -w {AUTHENTICATOR} -N '' -f /srv/fido; "
        "cat /srv/fido.pub >>/srv/keys"
    )
    assert await log_in(f"SecurityKeyProvider {AUTHENTICATOR}\nIdentityFile /srv/fido") == "root"


async def test_a_smart_card_whose_pin_the_users_askpass_gives(machine, log_in, monkeypatch):
    machine.run(
        "softhsm2-util --init-token --free --label card --pin 1234 --so-pin 5678; "
        f"pkcs11-tool --module {CARD} --pin 1234 --keypairgen --key-type EC:prime256v1 --id 1; "
        f"ssh-keygen -D {CARD} >>/srv/keys; "
        "printf '#!/bin/sh\\necho 1234' >/srv/pin; chmod +x /srv/pin"
    )
    monkeypatch.setenv("SSH_ASKPASS", "/srv/pin")
    monkeypatch.setenv("SSH_ASKPASS_REQUIRE", "force")
    assert await log_in(f"PKCS11Provider {CARD}") == "root"


async def test_kerberos(machine, log_in):
    entries = "Host cp1\nHostName localhost\nGSSAPIAuthentication yes"
    with pytest.raises(RefusedError, match="authentication as root"):
        await log_in(entries)
    machine.run("echo secret | kinit.mit root")
    try:
        assert await log_in(entries) == "root"
    finally:
        machine.run("kdestroy.mit")


async def test_match_localnetwork(machine, log_in):
    machine.run("ssh-keygen -q -t ed25519 -N '' -f /srv/near; cat /srv/near.pub >>/srv/keys")
    assert await log_in("Match localnetwork 127.0.0.0/8\nIdentityFile /srv/near") == "root"
    with pytest.raises(RefusedError, match="authentication as root"):
        await log_in("Match !localnetwork 127.0.0.0/8\nIdentityFile /srv/near")
