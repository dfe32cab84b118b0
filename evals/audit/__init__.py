"""Finds the weak and broken cases of the draft, and on request tries its evaluator."""
