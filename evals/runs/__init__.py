"""Runs: starting one, executing it, ending it and reporting it."""
