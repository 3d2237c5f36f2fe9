"""From a `Snapshot` to a `Plan`. Pure: nothing here reads or writes a cluster."""
