"""The warehouse as staff see it: its tables, their notes, and queries run by hand."""
