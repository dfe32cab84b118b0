"""The Builder: a chat that reads a workspace, and changes it only through proposals."""
