"""Change settings at the running version: one node first, and the stored config last."""
