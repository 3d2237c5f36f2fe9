"""From a kubeconfig to HTTP exchanges with the API server."""
