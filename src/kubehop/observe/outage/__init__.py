"""A cluster whose API is down, or some of whose machines are: what can still be seen of it."""
