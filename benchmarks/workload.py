"""The suite that the speed benchmarks run, and the measuring of a whole process."""

import json
import os
import sqlite3
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from scripted_model import question, reference

ASSAY = [sys.executable, str(Path(__file__).resolve().parents[1] / "manage.py")]
ORDERS = """
CREATE TABLE IF NOT EXISTS orders AS
WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < 1000)
SELECT id, id * 37 % 20011 AS total FROM n
"""


@dataclass(frozen=True)
class Measured:
    seconds: float
    cpu_seconds: float
    megabytes: float  # The peak of its largest process.
    out: str


def measure(command: Sequence[object], folder: Path, **variables: str) -> Measured:
    with TemporaryFile("w+") as out, TemporaryFile("w+") as err:
        started = time.monotonic()
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env=clean_environment(folder) | variables,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
        )
        _, status, used = os.wait4(process.pid, 0)
        seconds, process.returncode = time.monotonic() - started, status
        out.seek(0)
        err.seek(0)
        if status:
            sys.exit(f"{command} failed:\n{out.read()[-2000:]}\n{err.read()[-2000:]}")
        return Measured(seconds, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, out.read())


def clean_environment(folder: Path) -> dict[str, str]:
    kept = {name: os.environ[name] for name in ("PATH", "LANG", "PYTHONPATH") if name in os.environ}
    return kept | {"HOME": str(folder), "ASSAY_HOME": str(folder / "assay")}


def cases(count: int) -> list[dict[str, str]]:
    return [{"key": f"c{n}", "question": question(n), "sql": reference(n)} for n in range(count)]


def write_workspace(folder: Path, model_url: str, count: int, keys: Mapping[str, Any] = {}) -> Path:
    with closing(sqlite3.connect(folder / "shop.sqlite")) as db:
        db.execute(ORDERS)
    document = {
        "workspace": "speed",
        "warehouse": "sqlite:///shop.sqlite",
        "providers": {"default": {"base_url": model_url}},
        "prices": {name: {"input": 1, "output": 4} for name in ("agent", "assay")},
        "agent": {"kind": "builtin", "model": "agent"},
        "evaluator": {"kind": "model", "model": "assay"},
        "cases": cases(count),
        **keys,
    }
    (file := folder / "workspace.json").write_text(json.dumps(document))
    return file
