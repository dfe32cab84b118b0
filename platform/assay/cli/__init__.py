"""The `assay` command: its entry point, and what all commands share."""
