"""OpenSSH's sshd, chrooted into a throwaway copy of a lab node's file system."""

from types import SimpleNamespace

import asyncssh
import pytest

from kubehop.host.ssh.transport import SshOptions, SshTransport
from tests.loopback import daemon, free_ports, listening

SSHD_CONFIG = """
ListenAddress 127.0.0.1:{port}
ListenAddress 127.0.0.1:{hardened}
ListenAddress [::1]:{port}
HostKey /srv/host_key
HostCertificate /srv/host_cert
AuthorizedKeysFile /srv/key.pub
StrictModes no
PasswordAuthentication no
KbdInteractiveAuthentication no
PerSourcePenalties no
Banner /etc/issue.net
Match LocalPort {hardened}
  MaxSessions 2
  AllowTcpForwarding no
"""
BOOT = r"""
set -e
cd "$2"; mount -t tmpfs tmpfs scratch; cd scratch; mkdir upper work root
mount -t overlay -o "lowerdir=$1,upperdir=upper,workdir=work" overlay root
mount --rbind /dev root/dev
mount -t tmpfs -o noexec tmpfs root/tmp
cp ../sshd_config ../host_key ../host_cert ../key.pub root/srv/
echo "127.0.0.1 localhost $(uname -n)" > root/etc/hosts
exec chroot root sh -ec '
  export PATH=/usr/sbin:/usr/bin
  for user in ops asks guest; do useradd -m -p "*" -s /bin/bash $user; done
  useradd -m -p "*" -s /usr/sbin/nologin locked
  for user in asks guest; do echo "$user:pass \$word" | chpasswd -c SHA512; done
  sed -i "s/nullok/nullok nodelay/" /etc/pam.d/common-auth
  printf "ops ALL=(ALL) NOPASSWD: ALL\nasks ALL=(ALL) ALL\n" > /etc/sudoers.d/test
  echo "echo hello; echo oops >&2; trap \"echo bye\" EXIT; PATH=\$PATH:/own" > /home/ops/.bashrc
  mkdir -p /run/sshd; chmod 644 /srv/key.pub
  exec /usr/sbin/sshd -D -e -f /srv/sshd_config'
"""
PASSWORD = "pass $word"


def new_key(path):
    key = asyncssh.generate_private_key("ssh-ed25519")
    key.write_private_key(path)
    key.write_public_key(f"{path}.pub")
    path.chmod(0o600)
    return key


@pytest.fixture(scope="module")
def sshd(node_root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sshd")
    (folder / "scratch").mkdir()
    port, hardened = free_ports(2)
    config = SSHD_CONFIG.format(port=port, hardened=hardened)
    (folder / "sshd_config").write_text(config)
    host_key, key = new_key(folder / "host_key"), new_key(folder / "key")
    authority = new_key(folder / "authority")
    certificate = authority.generate_host_certificate(host_key, "test", principals=["127.0.0.1"])
    certificate.write_certificate(folder / "host_cert")
    unshare = ["unshare", "--mount", "--pid", "--kill-child"]
    command = [*unshare, "sh", "-c", BOOT, "boot", node_root, folder]
    with daemon(command, folder / "log", lambda: listening(port)) as process:
        yield SimpleNamespace(
            pid=process.pid,
            folder=folder,
            port=port,
            hardened=hardened,
            host_key=host_key,
            authority=authority,
            key=key,
            node_root=node_root,
        )


@pytest.fixture
def fleet(sshd, tmp_path, monkeypatch):
    """Makes a Fleet whose ssh_config starts with the given entries."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    names = f"[127.0.0.1]:{sshd.port},[127.0.0.1]:{sshd.hardened},[::1]:{sshd.port}"
    (tmp_path / "known").write_text(
        f"damaged\0\n{names} {sshd.host_key.export_public_key().decode()}"
    )

    def make(entries="", key=sshd.folder / "key", **options):
        (tmp_path / "config").write_text(
            f"{entries}\nHost *\n User root\n Port {sshd.port}\n IdentityFile {key}\n"
            " UserKnownHostsFile ~/known\n GlobalKnownHostsFile none\n"
        )
        return SshTransport(SshOptions(config=tmp_path / "config", **options))

    return make


async def whoami(fleet, address="127.0.0.1"):
    async with fleet as nodes:
        return (await nodes.host("cp1", address).run('echo "${SUDO_USER:-$(id -un)}"')).text.strip()
