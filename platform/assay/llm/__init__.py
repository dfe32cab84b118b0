"""The one model client: retries, usage and cost. Imports no Django."""
