"""Checks turn what was observed into findings. Pure."""
