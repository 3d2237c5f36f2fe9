"""Drain nodes and roll their kubelets, several at a time."""
