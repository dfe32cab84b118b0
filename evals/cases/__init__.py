"""The cases of a workspace, seen with their results, and runs started from that list."""
