"""Checks of the machines: disks, clocks, runtimes, sockets and certificates."""
