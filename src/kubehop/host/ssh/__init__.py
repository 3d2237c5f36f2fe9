"""Reach nodes over SSH."""
