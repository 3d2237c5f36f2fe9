"""Reach nodes with OpenSSH's own client, over one multiplexed connection each.

`transport.py` is the way in. `route.py` decides where to go, and `dial.py` logs in.
"""
