"""Start a program on a node where it can reach and change nothing, and hear what it says."""
