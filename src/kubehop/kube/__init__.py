"""The Kubernetes API: its client, and a reader for each kind of object that kubehop needs."""
