"""Read a cluster into a `Snapshot`. Nothing here changes it."""
