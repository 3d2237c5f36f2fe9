"""`kubehop rotate service-account-key`."""
