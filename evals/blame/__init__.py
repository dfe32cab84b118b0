"""Finds the edit, or the change outside the context, that made a passing case fail."""
