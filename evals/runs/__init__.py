"""Runs: starting one, driving it, ending it and reporting it."""
