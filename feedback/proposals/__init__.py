"""Proposals are the one way in which a model changes anything. Trials show whether they help."""
