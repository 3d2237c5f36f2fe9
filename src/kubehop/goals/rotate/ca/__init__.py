"""`kubehop rotate ca`."""
