"""What can be asked of the engine. Each subpackage is one goal, and its `goal.py` is the way in."""
