"""Conversations with the agent: asking it, searching them, and making cases of them."""
