"""Files on the operator's machine: saved plans, snapshots, patches, declarations and backups."""
