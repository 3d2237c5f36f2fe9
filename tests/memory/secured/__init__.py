"""A cluster in memory whose keys are real, and in which it matters who trusts whom.

`build.py` makes one. `state.py` is what its API and pods hold, and `lockouts.py` judges it.
"""
