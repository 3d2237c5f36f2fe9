"""The slower questions about machines, which only some plans need."""
