"""Throwaway real clusters on one Linux machine, for tests, the demo and rehearsals.

`cluster.py` is the way in. No code outside `cli` imports this package.
"""
