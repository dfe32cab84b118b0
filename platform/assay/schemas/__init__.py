"""What the API takes and gives. The server validates with the same classes."""
