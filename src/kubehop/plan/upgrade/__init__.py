"""The plan for an upgrade. `planner.py` is the way in."""
