"""Decides the verdict of one answer, from its reference."""
