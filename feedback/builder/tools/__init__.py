"""What the Builder's model can do: read, draft cases and propose fixes."""
