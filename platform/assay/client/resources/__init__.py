"""The calls of a client, by subject."""
