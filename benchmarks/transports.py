"""One minor on a hand-edited lab of 3 + 2: through pods with sshd stopped, against over SSH.

Run as root: .venv/bin/python -m benchmarks.transports
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from benchmarks.limits import Limits
from benchmarks.twin_labs import by_kubehop, measure
from kubehop.lab.cluster import Lab
from kubehop.lab.exercise import hand_edits
from tests import real_cluster as real


@contextmanager
def edited(lab: Lab) -> Iterator[None]:
    hand_edits.make(lab)
    real.settle(lab)
    yield


@contextmanager
def edited_and_without_sshd(lab: Lab) -> Iterator[None]:
    with edited(lab), real.without_sshd(lab):
        yield


def main() -> bool:
    pod = measure("pods", partial(by_kubehop, ["--transport=pod"]), edited_and_without_sshd)
    ssh = measure("SSH", partial(by_kubehop, []), edited)
    limits = Limits()
    limits.at_most("time, as a multiple of that over SSH", pod.seconds / ssh.seconds, 1.25)
    limits.at_most("failed reads in 1,000", 1000 * pod.reads.failed / pod.reads.total, 1)
    return limits.missed


if __name__ == "__main__":
    sys.exit(main())
