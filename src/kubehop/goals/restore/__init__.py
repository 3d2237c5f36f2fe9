"""Bring a cluster back to a backup. It needs only SSH, so it has its own sequence."""
