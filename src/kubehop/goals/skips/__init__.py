"""`upgrade skips`: phases that the cluster stores as skipped, so that nobody forgets a flag."""
