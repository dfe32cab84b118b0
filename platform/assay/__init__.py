"""Assay: continuous integration for data agents."""
