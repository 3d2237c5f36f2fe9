"""OpenSSH's sshd, chrooted into a throwaway copy of a lab node's file system."""

import os
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from kubehop.host.ssh.transport import SshOptions, SshTransport
from tests.loopback import daemon, free_ports, listening

SSHD_CONFIG = """
ListenAddress 127.0.0.1:{port}
ListenAddress 127.0.0.1:{hardened}
ListenAddress [::1]:{port}
ListenAddress [::1]:{two_factors}
HostKey /srv/host_key
HostCertificate /srv/host_cert
AuthorizedKeysFile /srv/key.pub
TrustedUserCAKeys /srv/authority.pub
UsePAM yes
StrictModes no
PasswordAuthentication no
KbdInteractiveAuthentication no
PerSourcePenalties no
Banner /etc/issue.net
Match LocalPort {hardened}
  MaxSessions 2
  AllowTcpForwarding no
Match LocalPort {two_factors}
  KbdInteractiveAuthentication yes
  AuthenticationMethods publickey,keyboard-interactive
"""
BOOT = r"""
set -e
cd "$2"; mount -t tmpfs tmpfs scratch; cd scratch; mkdir upper work root
mount -t overlay -o "lowerdir=$1,upperdir=upper,workdir=work" overlay root
mount --rbind /dev root/dev
mount -t tmpfs -o noexec tmpfs root/tmp
cp ../sshd_config ../host_key ../host_cert ../key.pub ../authority.pub root/srv/
echo "127.0.0.1 localhost $(uname -n)" > root/etc/hosts
exec chroot root sh -ec '
  export PATH=/usr/sbin:/usr/bin
  for user in ops asks guest console both; do useradd -m -p "*" -s /bin/bash $user; done
  useradd -m -p "*" -s /usr/sbin/nologin locked
  for user in asks guest both; do echo "$user:pass \$word" | chpasswd -c SHA512; done
  sed -i "s/nullok/nullok nodelay/" /etc/pam.d/common-auth
  printf "ops ALL=(ALL) NOPASSWD: ALL\nasks ALL=(ALL) ALL\n" > /etc/sudoers.d/test
  printf "Defaults:console requiretty\nconsole ALL=(ALL) NOPASSWD: ALL\n" >> /etc/sudoers.d/test
  printf "Defaults:both requiretty\nboth ALL=(ALL) ALL\n" >> /etc/sudoers.d/test
  printf "@include common-auth\n@include common-account\n" > /etc/pam.d/sshd
  echo "session required pam_permit.so" >> /etc/pam.d/sshd
  echo "echo hello; echo oops >&2; trap \"echo bye\" EXIT; PATH=\$PATH:/own" > /home/ops/.bashrc
  mkdir -p /run/sshd; chmod 644 /srv/*.pub
  exec /usr/sbin/sshd -D -e -f /srv/sshd_config'
"""
PASSWORD = "pass $word"


def keygen(*words):
    command = ["ssh-keygen", "-q", *map(str, words)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def new_key(path, kind="ed25519"):
    keygen("-t", kind, "-N", "", "-f", path)
    return path


def public(key):
    return key.with_suffix(".pub").read_text()


def certify(authority, key, principal, *more):
    keygen("-s", authority, "-I", "test", "-n", principal, *more, key.with_suffix(".pub"))
    return key.with_name(f"{key.name}-cert.pub")


@contextmanager
def agent(socket, *keys):
    with daemon(["ssh-agent", "-D", "-a", socket], socket.with_suffix(".log"), socket.exists):
        environment = {**os.environ, "SSH_AUTH_SOCK": str(socket)}
        subprocess.run(["ssh-add", "-q", *keys], env=environment, check=True)
        yield str(socket)


@pytest.fixture(scope="module")
def sshd(node_root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sshd")
    (folder / "scratch").mkdir()
    port, hardened, two_factors = free_ports(3)
    config = SSHD_CONFIG.format(port=port, hardened=hardened, two_factors=two_factors)
    (folder / "sshd_config").write_text(config)
    host_key, key = new_key(folder / "host_key"), new_key(folder / "key")
    authority = new_key(folder / "authority")
    certify(authority, host_key, "cp1", "-h").rename(folder / "host_cert")
    unshare = ["unshare", "--mount", "--pid", "--kill-child"]
    command = [*unshare, "sh", "-c", BOOT, "boot", node_root, folder]
    with daemon(command, folder / "log", lambda: listening(port)) as process:
        yield SimpleNamespace(
            pid=process.pid,
            folder=folder,
            port=port,
            hardened=hardened,
            two_factors=two_factors,
            host_key=host_key,
            authority=authority,
            key=key,
            node_root=node_root,
        )


@pytest.fixture
def fleet(sshd, tmp_path, monkeypatch):
    """Makes a transport whose ssh_config starts with the given entries."""
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("SSH_AUTH_SOCK", "SSH_ASKPASS"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "known").write_text(f"damaged\n[127.0.0.1]:*,[::1]:* {public(sshd.host_key)}")

    def make(entries="", key=sshd.folder / "key", **options):
        (tmp_path / "config").write_text(
            f"{entries}\nHost *\n User root\n Port {sshd.port}\n IdentityFile {key}\n"
            f" UserKnownHostsFile {tmp_path}/known\n GlobalKnownHostsFile none\n"
        )
        return SshTransport(SshOptions(config=tmp_path / "config", **options))

    return make


async def whoami(fleet, address="127.0.0.1"):
    async with fleet as nodes:
        return (await nodes.host("cp1", address).run('echo "${SUDO_USER:-$(id -un)}"')).text.strip()
