"""Install Kubernetes with apt or dnf. Nodes with plain binaries use `host.mirror` instead."""
