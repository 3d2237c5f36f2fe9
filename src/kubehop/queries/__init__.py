"""What read-only commands answer. Nothing here changes a cluster."""
