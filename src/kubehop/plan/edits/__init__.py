"""Hand edits: find them, carry them onto a new render, and adopt them."""
