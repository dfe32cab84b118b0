"""Reads what an agent's customer reads: the query, figures, tables and words of a reply."""
