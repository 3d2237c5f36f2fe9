"""Checks of settings that a release rejects, or that something else overrides."""
