"""One call on a node: find the function that stands for its script, and run it."""

import base64
import time
from functools import cache
from importlib.resources import files

from kubehop.host.scripts import unpack
from kubehop.host.transport import Result

HANDLERS = {}


def handles(mark):
    """Register the function that stands for each script with `mark` in its abridged text."""
    return lambda handler: HANDLERS.setdefault(mark, handler)


@cache
def handler_of(script):
    for package in ("kubehop.host", "kubehop.kubeadm", "kubehop.goals.rotate.tokens"):
        for file in (files(package) / "shell").iterdir():
            script = script.replace(file.read_text(), f"<{file.name}>")
    found = [handler for mark, handler in HANDLERS.items() if mark in script]
    assert len(found) == 1, f"a node in memory does not know this script:\n{script}"
    return found[0]


class Shell:
    """One call on a node. A handler returns a `Result`, or the text that the script prints."""

    def __init__(self, cluster, machine, stdin):
        self.cluster, self.machine, self.stdin = cluster, machine, stdin

    def run(self, script, *args):
        output = handler_of(script)(self, *args) or ""
        return Result(0, output.encode(), "") if isinstance(output, str) else output

    def inputs(self):
        return unpack(self.stdin.removesuffix(b".\n"))

    def changed(self, what):
        self.cluster.changed(f"{self.machine.name}: {what}")


def lines(texts):
    return "".join(f"{text}\n" for text in texts)


def encoded(data):
    return base64.b64encode(data.encode() if isinstance(data, str) else data).decode()


@handles("<batch.sh>")
def batch(shell, *words):
    # The product compares a node's clock with the real one, not with the event loop's.
    output, number = [f"clock began {time.time_ns()}"], 0
    while words:
        stdin, end = base64.b64decode(words[0]), 2 + int(words[1])
        result = Shell(shell.cluster, shell.machine, stdin).run(*words[2:end])
        streams = {"out": result.stdout, "err": result.stderr}
        output += [f"{number} {name} {encoded(data)}" for name, data in streams.items() if data]
        output.append(f"{number} status {result.status}")
        words, number = words[end:], number + 1
    return lines([*output, f"clock ended {time.time_ns()}"])
