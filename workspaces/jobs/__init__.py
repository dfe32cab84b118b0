"""Slow work other than a run. As with a run, the row is the truth and django-q2 carries it."""
