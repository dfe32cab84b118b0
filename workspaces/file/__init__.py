"""The workspace file: its keys, reading it, and push and pull."""
