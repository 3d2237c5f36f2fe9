"""apt and dnf. Plain binaries need only `host.cache`."""
