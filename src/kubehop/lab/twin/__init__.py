"""A lab that is made to resemble a real cluster, and an upgrade tried on it."""
