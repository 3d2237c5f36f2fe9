"""What a restore brings back to each node. `planner.py` is the way in."""
