"""Assay's own agent, on any OpenAI-compatible model."""

from assay.agents.builtin.agent import BuiltinAgent

__all__ = ["BuiltinAgent"]
