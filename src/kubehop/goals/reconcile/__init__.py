"""Bring a cluster to what a file declares, through the other goals."""
