"""Replace files on one node and restart what reads them. `swap.py` is the way in."""
