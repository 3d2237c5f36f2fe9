"""The `Transport` that needs only a kubeconfig: a privileged pod on each node in hand."""
