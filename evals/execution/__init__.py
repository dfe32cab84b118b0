"""Asks and grades attempts, one or many at a time, for runs and for every other job."""
