"""Grades a test answer against its reference. Nothing here touches the ORM."""
