"""Ask real Ansible how it would log in to the hosts of many inventories.

Ansible runs a task with a stand-in for ssh, which writes down its arguments and connects nowhere.
"""

import os
import subprocess
import sys
from pathlib import Path

# The task's command, which comes last, names the host.
_SSH = '#!/bin/sh\nfor last; do :; done\nprintf "%s\\0" "$@" > "ssh/${last#on }"\n'


def ask(inventories: dict[Path, str], home: Path, environment: dict[str, str]) -> None:
    """Run Ansible in each folder on its inventory. It leaves `ssh/HOST` and `listing.json`."""
    ssh, config, password = home / "ssh", home / "ansible.cfg", home / "password"
    ssh.write_text(_SSH)
    ssh.chmod(0o755)
    password.write_text("test")
    config.write_text(
        f"[defaults]\nvault_password_file={password}\n[ssh_connection]\nssh_executable={ssh}\n"
    )
    own = {"PATH": os.environ["PATH"], "HOME": str(home), "LC_ALL": "C.UTF-8"}
    subprocess.run(
        [sys.executable, "-P", __file__, *(str(w) for pair in inventories.items() for w in pair)],
        env={**own, "ANSIBLE_CONFIG": str(config), **environment},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=True,
    )


def ssh_arguments(folder: Path) -> dict[str, list[str]]:
    """Return what Ansible passed to ssh for each host, up to the destination."""
    return {file.name: file.read_text().split("\0")[:-2] for file in (folder / "ssh").iterdir()}


def _run(program, arguments: list[str], output: str) -> None:
    """Run one of Ansible's commands in a fork: each needs a process, and importing is slow."""
    if child := os.fork():
        os.waitpid(child, 0)
        return
    with Path(output).open("w") as out, Path("ansible.log").open("a") as log:
        os.dup2(out.fileno(), 1)
        os.dup2(log.fileno(), 2)
    try:
        program.cli_executor(arguments)
    finally:
        sys.stdout.flush()
        os._exit(0)


def _main(words: list[str]) -> None:
    from ansible.cli.adhoc import AdHocCLI
    from ansible.cli.inventory import InventoryCLI

    for folder, inventory in zip(words[::2], words[1::2], strict=True):
        os.chdir(folder)
        Path("ssh").mkdir()
        task = ["all", "-m", "raw", "-a", "on {{ inventory_hostname }}"]
        _run(AdHocCLI, ["ansible", "-i", inventory, *task], "task.log")
        _run(InventoryCLI, ["ansible-inventory", "-i", inventory, "--list"], "listing.json")


if __name__ == "__main__":
    _main(sys.argv[1:])
