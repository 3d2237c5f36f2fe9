"""Fetch Kubernetes binaries, check their digests, and cache them on nodes."""
