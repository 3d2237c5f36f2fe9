"""How long `kubehop --help` takes, from a new process to its end.

Run: .venv/bin/python -m benchmarks.start_up
"""

import subprocess
import sys
import sysconfig
from pathlib import Path
from statistics import median
from timeit import repeat

from benchmarks.limits import Limits


def main() -> bool:
    command = [Path(sysconfig.get_path("scripts"), "kubehop"), "--help"]
    runs = repeat(
        lambda: subprocess.run(command, check=True, capture_output=True), number=1, repeat=21
    )
    limits = Limits()
    limits.at_most("kubehop --help, median of 21, s", median(runs), 0.3)
    return limits.missed


if __name__ == "__main__":
    sys.exit(main())
