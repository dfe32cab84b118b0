"""Settles results that need review: a person decides, and the case keeps the decision."""
