"""What can be asked of the engine. Each subpackage is one goal, and its `goal.py` is the way in.

`defrag` is a small and complete example to copy. docs/architecture.md says how to add one.
"""
