"""`kubehop nodes roll` and `kubehop nodes runtime`."""
