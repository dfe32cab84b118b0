"""The folder that holds the SQLite database and the secret key."""

import os
import secrets
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path


def prepare_home() -> Path:
    home = Path(os.environ.get("ASSAY_HOME") or user_data_path("assay")).expanduser().resolve()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home


def stored_secret_key(home: Path) -> str:
    """Made once and kept: it signs queued tasks and encrypts stored secrets."""
    path = home / "secret_key"
    if not path.exists():
        with FileLock(home / "secret_key.lock"):
            if not path.exists():
                unfinished = path.with_suffix(".new")
                unfinished.touch(mode=0o600)
                unfinished.write_text(secrets.token_urlsafe(64))
                unfinished.replace(path)
    return path.read_text().strip()
