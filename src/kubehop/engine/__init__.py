"""The one loop that every change goes through, with its lock, its log and its approval.

Start with `converge.py`, and then `goal.py`. Nothing here knows any particular goal.
"""
