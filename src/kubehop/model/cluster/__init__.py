"""What was observed of a cluster. `snapshot.py` holds all the rest."""
