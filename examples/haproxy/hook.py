#!/usr/bin/env python3
"""A load-balancer hook for haproxy, whose servers are named as the Nodes are.

    kubehop upgrade apply 1.32.3 --lb-hook 'examples/haproxy/hook.py /run/haproxy.sock BACKEND'

haproxy needs `stats socket /run/haproxy.sock mode 600 level admin`, and a check of /readyz.
"""

import csv
import os
import re
import socket
import sys
import time

SECONDS = 60


def ask(path: str, command: str) -> str:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(10)
        connection.connect(path)
        connection.sendall(f"{command}\n".encode())
        return connection.makefile().read().strip()


def states(path: str, backend: str) -> dict[str, str]:
    rows = csv.DictReader(ask(path, "show stat -1 4 -1").removeprefix("# ").splitlines())
    return {row["svname"]: row["status"] for row in rows if row["pxname"] == backend}


def main(path: str, backend: str, node: str, action: str) -> None:
    if not re.fullmatch(r"[\w.-]+", node) or node not in (found := states(path, backend)):
        sys.exit(f"The backend {backend} has no server {node!r}. Name it as its Node is named.")
    others_up = any(state.startswith("UP") for name, state in found.items() if name != node)
    if action == "remove" and not others_up:
        sys.exit(f"No other server of {backend} is up. Bring one back first.")
    # A drained server gets no new connections, and its health is still checked.
    state = "drain" if action == "remove" else "ready"
    if refusal := ask(path, f"set server {backend}/{node} state {state}"):
        sys.exit(f"haproxy said: {refusal}")
    deadline = time.monotonic() + SECONDS
    while action == "restore" and not states(path, backend)[node].startswith(("UP", "no check")):
        if time.monotonic() > deadline:
            sys.exit(f"haproxy does not find {node} healthy after {SECONDS} s. See its log.")
        time.sleep(0.1)


if __name__ == "__main__":
    if len(sys.argv) != 3 or not {"KUBEHOP_NODE", "KUBEHOP_ACTION"} <= set(os.environ):
        sys.exit(__doc__)
    try:
        main(sys.argv[1], sys.argv[2], os.environ["KUBEHOP_NODE"], os.environ["KUBEHOP_ACTION"])
    except OSError as error:
        sys.exit(f"Cannot talk to haproxy at {sys.argv[1]}: {error}. Check its `stats socket`.")
