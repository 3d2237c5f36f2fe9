"""Changes that take several rolls in a strict order: keys, CAs and the endpoint.

`goal.py` runs any of them. Each has a package with its `Scheme`, which lists the stages.
"""
