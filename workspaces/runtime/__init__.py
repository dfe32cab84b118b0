"""A context wired to its warehouse, agent and models."""
