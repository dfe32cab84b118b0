"""Asks and grades attempts, one or many at a time. Nothing here touches the ORM."""
