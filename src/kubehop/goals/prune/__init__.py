"""`backup prune`, on the nodes: remove the binaries and packages that upgrades have left."""
