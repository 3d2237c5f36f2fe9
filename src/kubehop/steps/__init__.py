"""The code that carries out each kind of step. It writes what happened in the run's ledger.

The steps themselves are data, in `model/planning/steps.py`. `engine/runner.py` calls this code.
"""
