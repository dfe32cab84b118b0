"""Checks that row security works: that its rules run, cover every table, and leak nothing."""
