"""`kubehop rotate encryption-key`."""
