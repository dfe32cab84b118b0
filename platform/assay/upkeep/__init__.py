"""Care of a whole install: backups, and the rotation of its key."""
