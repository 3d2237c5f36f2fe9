"""Compare, merge and redact documents by what they mean, not by how they are written.

`shapes` says how each kind of document splits into parts. `compare` and `merge` work on those
parts. Nothing here reads a cluster.
"""
