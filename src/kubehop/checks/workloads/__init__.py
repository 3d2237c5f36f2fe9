"""Checks of what runs in the cluster: what blocks a drain, and what uses a removed API."""
