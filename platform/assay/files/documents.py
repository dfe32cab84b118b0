"""Whole files: reading and writing their bytes, and the YAML in them."""

import json
import os
import shutil
import uuid
from itertools import count
from os import fsync
from pathlib import Path
from typing import Any

from assay.core.errors import InvalidInput
from assay.files import limits
from assay.files.parsed import line_of
from assay.files.yaml_reader import load_yaml
from assay.files.yaml_writer import dump_yaml

__all__ = [
    "check_size",
    "dump_json",
    "dump_yaml",
    "line_of",
    "load_yaml",
    "read_file",
    "write_file",
]


def dump_json(document: Any) -> bytes:
    return json.dumps(document, ensure_ascii=False, indent=2).encode() + b"\n"


def read_file(path: Path) -> bytes:
    try:
        check_size(path.stat().st_size, str(path))
        with path.open("rb") as file:
            data = file.read(limits.FILE_BYTES + 1)  # A pipe does not know its size.
    except FileNotFoundError:
        raise InvalidInput(f"{path} does not exist.") from None
    except IsADirectoryError:
        raise InvalidInput(f"{path} is a folder, not a file.") from None
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}.") from None
    check_size(len(data), str(path))
    return data


def check_size(size: int, name: str) -> None:
    if size > limits.FILE_BYTES:
        raise InvalidInput(f"{name} is larger than the limit of {limits.FILE_BYTES >> 20} MiB.")


def check_writable(path: Path) -> None:
    """For finding out before the work that the file is to hold has been paid for."""
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise InvalidInput(f"Cannot write {path}: name a file in a folder that exists.")


def write_file(path: Path, data: bytes) -> None:
    """Leaves either the old file or the whole new one, whatever happens."""
    try:
        target = path.resolve()  # Writes through a link, and keeps the link.
        if target.exists() and not target.is_file():
            kind = "a folder" if target.is_dir() else "a device or a pipe"
            raise InvalidInput(f"Cannot write {path}: it is {kind}.")
        _replace(target, data)
    except FileNotFoundError:
        raise InvalidInput(f"Cannot write {path}: its folder does not exist.") from None
    except OSError as error:
        raise InvalidInput(f"Cannot write {path}: {error.strerror}.") from None


def write_keeping_copy(path: Path, data: bytes) -> str | None:
    """For a file that people edit. Returns the name of the copy, if the file held anything else."""
    copy = None
    if path.is_file() and read_file(path) not in (b"", data):
        names = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
        copy = str(next(name for name in names if not name.exists()))
        try:
            shutil.copy2(path, copy)
        except OSError as error:
            raise InvalidInput(f"Cannot write {copy}: {error.strerror}.") from None
    write_file(path, data)
    return copy


def _replace(target: Path, data: bytes) -> None:
    draft = target.with_name(f".assay-{uuid.uuid4().hex}")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
