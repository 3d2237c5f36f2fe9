"""Checks turn a snapshot and a plan's hops into findings. Pure.

To add a check:

1. Declare its name and description in `model/planning/checks.py`.
2. Write a function `(snapshot, hops) -> findings` in this package, and list it in `suite.py`.
   A problem that shows only while a step is being planned is raised there, with `hop.block`.
3. Add a case that raises it to `tests/checks/test_every_check.py`.
"""
