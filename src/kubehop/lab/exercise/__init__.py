"""What tests and the demo do to a running lab: hand edits, a workload and an API probe."""
