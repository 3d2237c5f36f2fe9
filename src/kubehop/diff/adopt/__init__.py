"""Decide where `drift --adopt` stores each hand edit: in a shared config, or in a patch file.

`store.adopt` is the entry point. The steps that write the result are in `plan.edits.adoption`.
"""
