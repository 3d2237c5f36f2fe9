"""Compare and merge documents by meaning. Pure."""
