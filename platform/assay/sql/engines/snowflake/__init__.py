"""Snowflake accounts."""
