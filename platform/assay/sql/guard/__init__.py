"""Decides whether a query may run. What it cannot understand, it refuses."""
