"""The one loop that every change goes through, with its lock, its log and its approval."""
