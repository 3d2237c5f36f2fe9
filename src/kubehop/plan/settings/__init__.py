"""The plan for a change of settings, and their history. `planner.py` is the way in."""
