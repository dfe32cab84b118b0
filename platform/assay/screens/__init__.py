"""The screens. Each parses its input, calls one service, and renders the result."""
