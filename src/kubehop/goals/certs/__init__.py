"""Renew the control plane's certificates."""
