"""Running an install: its home folder and database, the server and worker, backups and keys."""
