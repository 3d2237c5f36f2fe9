"""Run a command, and print its seconds and its peak memory in MB.

A child's peak starts at its parent's, which is why this is a small process of its own.
"""

import re
import resource
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

OUT_OF_MEMORY = 99
_RESERVE_KIB = 2 * 2**20


def available_kib() -> int:
    return int(re.search(r"MemAvailable: *(\d+)", Path("/proc/meminfo").read_text())[1])


def run(command: list[str]) -> int:
    """kubectl holds every pod at once, which can take more than the machine has."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while available_kib() > _RESERVE_KIB:
            with suppress(subprocess.TimeoutExpired):
                return process.wait(0.1)
        process.kill()
    print("stopped as memory ran low: both figures are lower bounds", file=sys.stderr)
    return OUT_OF_MEMORY


if __name__ == "__main__":
    began = time.monotonic()
    status = run(sys.argv[1:])
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(time.monotonic() - began, peak * 1024 / 1e6)
    sys.exit(status)
