"""Plain questions about a `Snapshot`: versions, endpoints, pools, and who owns an addon. Pure."""
