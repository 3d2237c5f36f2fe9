"""Say what blocks an upgrade: `python blockers.py SNAPSHOT VERSION`."""

import sys
from pathlib import Path

import kubehop

snapshot, version = sys.argv[1:]
plan = kubehop.plan_upgrade(Path(snapshot), kubehop.Request(kubehop.Version.parse(version)))
for finding in plan.blockers:
    print(f"{finding.check}: {finding.subject}: {finding.message} {finding.fix}")
print(f"{len(plan.blockers)} blockers on the way to {plan.request.target}.")
