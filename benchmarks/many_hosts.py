"""Observing real sshd hosts, directly and through a bastion, against `ansible -m setup`.

Run as root: .venv/bin/python -m benchmarks.many_hosts [--hosts 200]
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import sshd_hosts
from benchmarks.limits import Limits
from kubehop.concurrently import WIDTH
from kubehop.lab import prerequisites
from kubehop.lab.build import conda, rootfs

ANSIBLE = "ansible-core==2.18.6"
# These namespaces have no names and no link to the machine's network, and end with the command.
_APART = ("unshare", "--net", "--mount", "--pid", "--mount-proc", "--kill-child")


def timed(*command: object, **variables: str) -> tuple[float, subprocess.CompletedProcess[str]]:
    env = {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", **variables}
    began = time.monotonic()
    done = subprocess.run(
        list(map(str, command)), env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    return time.monotonic() - began, done


def time_ansible(folder: Path, way: str, names: list[str]) -> float:
    seconds, done = timed(
        *(folder / "venv/bin/ansible", "all", "-i", ",".join(names) + ",", "-m", "setup"),
        *("--forks", WIDTH, "-e", "ansible_python_interpreter=/usr/local/bin/python3"),
        ANSIBLE_HOME=str(folder / f"ansible-{way}"),
        ANSIBLE_SSH_CONTROL_PATH_DIR=str(folder / f"sockets-{way}"),
        ANSIBLE_SSH_ARGS=f"-F {folder / way} -o ControlMaster=auto -o ControlPersist=10s",
        ANSIBLE_PIPELINING="1",
        ANSIBLE_SSH_RETRIES="10",  # The bastion drops logins that come in a crowd.
        ANSIBLE_TIMEOUT="120",
    )
    if not (read := done.stdout.count(" | SUCCESS ")):
        sys.exit(f"Ansible read no host:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    print(f"{way}: ansible read {read} of {len(names)} hosts in {seconds:.1f} s", flush=True)
    return seconds


def compare(folder: Path, count: int) -> bool:
    sshd_hosts.start(folder, count)
    names, limits = list(sshd_hosts.addresses(count)), Limits()
    for way in ("direct", "jump"):
        ours = {}
        for command in ("status", "plan"):
            seconds, done = timed(
                *(sys.executable, "-m", "benchmarks.host_side", command),
                *(folder / way, folder / "kubernetes.crt", *names),
            )
            if done.returncode:
                sys.exit(f"{way}: {command} failed: {done.stderr[-2000:]}")
            print(f"{way}: {command} read {count} hosts in {seconds:.1f} s", flush=True)
            ours[command] = seconds, int(done.stdout)
        theirs = time_ansible(folder, way, names)
        for command, (seconds, trips) in ours.items():
            limits.at_most(f"{way}: {command}: time, as a share of Ansible's", seconds / theirs, 1)
            limits.at_most(f"{way}: {command}: most round trips to a host", trips, 2)
    return limits.missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=200, metavar="COUNT")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    asked = parser.parse_args()
    if not 1 <= asked.hosts <= 250:  # The kernel's table of neighbours holds 1,024 by default.
        parser.error("--hosts takes a count from 1 to 250")
    if asked.inside and os.getpid() == 1:
        return compare(asked.inside, asked.hosts)
    if obstacles := prerequisites.obstacles():
        sys.exit("\n".join(obstacles))
    # Whatever needs the network comes first.
    rootfs.node_root()
    conda.binaries("1.32.3")
    with TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "venv", f"{folder}/venv"], check=True)
        subprocess.run([f"{folder}/venv/bin/pip", "install", "--quiet", ANSIBLE], check=True)
        again = ("-m", "benchmarks.many_hosts", f"--hosts={asked.hosts}", f"--inside={folder}")
        return subprocess.call([*_APART, sys.executable, *again])


if __name__ == "__main__":
    sys.exit(main())
