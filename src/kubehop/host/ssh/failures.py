"""Why a login or a relay failed, read from ssh's log."""

import os
import re

from kubehop.errors import RefusedError, UnreachableError
from kubehop.host.ssh.master import Master
from kubehop.host.ssh.options import home_path
from kubehop.host.ssh.route import SshRoute
from kubehop.host.transport import last_lines

PROHIBITED = "administratively prohibited"


class UnknownHostKeyError(RefusedError):
    """known_hosts says nothing of the host."""


def explain_login(master: Master, route: SshRoute, bastion: Master | None) -> RefusedError:
    log = master.log()
    said = "\n".join(line for line in log.splitlines() if not line.startswith("debug1:"))
    if "Host key verification failed" in said:
        return _explain_host_key(log, said, route)
    if re.search(r"Permission denied \(|Too many authentication failures", said):
        keys = ", ".join(file for file in route.key_files if os.access(home_path(file), os.R_OK))
        ignored = "".join(f" {line}." for line in re.findall(r"(?m)^Load key [^\r\n]+", said))
        return RefusedError(
            f"authentication as {route} was refused (key files: {keys or 'none found'}; "
            f"agent: {'yes' if 'agent returned' in log else 'none'}).{last_lines(ignored, 1)} "
            "Check --ssh-user and IdentityFile, and load a key that has a passphrase with ssh-add."
        )
    # ssh names a bad option before it opens its log.
    last = last_lines(said if log else master.stderr(), 1)
    way, reason = "", last.removeprefix("ssh: ") or "no answer in time"
    reason = re.sub(r"^connect to host \S+ port \d+: ", "", reason)
    if bastion:
        way = f" through {route.jump}"
        if "Session open refused" in master.stderr():
            reason = relay_refusal(bastion.log()) or reason
    elif route.has_proxy_command:
        way, reason = " through its ProxyCommand", last_lines(master.stderr(), 1) or reason
    return UnreachableError(
        f"cannot reach {route}{way}: {reason.rstrip('.')}. Check that the machine is up and that "
        "ssh reaches it. Give another address or a ProxyJump in ssh_config."
    )


def require_recorded_key(master: Master) -> None:
    """Refuse a new host key that ssh could not write down. It would accept another next time."""
    if failed := re.search(
        r"Failed to add the host to the list of known hosts \((.*)\)", master.log()
    ):
        raise RefusedError(
            f"Cannot record a new host key in {failed[1]}. "
            "Make it writable, or set UserKnownHostsFile."
        )


def relay_refusal(log: str) -> str | None:
    """Return the server's reason for the last relay that it refused in this part of a log."""
    return last_lines("\n".join(re.findall(r"open failed: (.*)", log)), 1) or None


def _explain_host_key(log: str, said: str, route: SshRoute) -> RefusedError:
    file_name = route.known_hosts or "a file that you set as UserKnownHostsFile"
    offered = re.search(r"Server host (?:key|certificate): (\S+ [^\s,]+)", log)
    key = offered[1] if offered else "a key that ssh does not name"
    if unknown := re.search(r"host key is known for (\S+) and", said):
        return UnknownHostKeyError(
            f"the host key of {unknown[1]} is unknown ({key}). Check it and add it to "
            f"{file_name}, or pass --accept-new-host-keys."
        )
    changed = re.search(r"ost key for (\S+) has changed", said)
    file = re.search(r"Offending .* in (.+):\d+", said)
    if changed and file:
        return RefusedError(
            f"the host key of {changed[1]} has changed, to {key}. Someone may be intercepting the "
            "connection. If the machine was rebuilt, remove the old key: "
            f"ssh-keygen -R '{changed[1]}' -f '{file[1]}'"
        )
    reason = last_lines(said.partition("Host key verification failed")[0], 1).rstrip(".")
    return RefusedError(
        f"the host key of {route.host} was rejected ({reason}). "
        f"Check the host, and its entry in {file_name}."
    )
