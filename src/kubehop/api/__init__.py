"""The public Python API. Each function runs its own event loop, and raises only KubehopError."""
