"""Results as text for people. JSON output is in `cli`."""
