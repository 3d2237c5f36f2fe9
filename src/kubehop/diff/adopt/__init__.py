"""Turn hand edits into shared settings or lasting patch files."""
