"""Assay's own agent, on any OpenAI-compatible model."""
