"""Print line coverage by package: `python -m tests.coverage_report FILE...`

Each file is slipcover's JSON for one run of pytest, and lists the lines that the run missed.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

TOTAL = "total"


def count_lines(reports):
    """Return, by package, the lines that any of the runs executed and all lines."""
    executed, every = defaultdict(set), defaultdict(set)
    for report in reports:
        for path, lines in report["files"].items():
            package = path.rpartition("src/kubehop/")[2].partition("/")[0]
            ran = {(path, number) for number in lines["executed_lines"]}
            missed = {(path, number) for number in lines["missing_lines"]}
            for name in (package, TOTAL):
                executed[name] |= ran
                every[name] |= ran | missed
    names = [*sorted(every.keys() - {TOTAL}), TOTAL]
    return {name: (len(executed[name]), len(every[name])) for name in names if every[name]}


def main(paths):
    print("Line coverage, without subprocesses and the tests on a cluster:")
    counts = count_lines(json.loads(Path(path).read_text()) for path in paths)
    for name, (executed, every) in counts.items():
        print(f"  {name:16} {executed:6} of {every:6} {executed / every:7.1%}")
    print(f"The missed lines are in {' and '.join(paths)}.")


if __name__ == "__main__":
    main(sys.argv[1:])
