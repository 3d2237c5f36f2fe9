"""Take a backup, and remove what upgrades leave on nodes."""
