"""Loaders for the values that PostgreSQL holds and psycopg would fail on."""

import json
from typing import Any

import psycopg
from psycopg.abc import AdaptContext, Buffer
from psycopg.adapt import Loader
from psycopg.pq import Format
from psycopg.types.json import set_json_loads

_TIME_TYPES = ("date", "time", "timetz", "timestamp", "timestamptz", "interval")
_TEXT_TYPES = (0, "text", "varchar", "bpchar", "name", '"char"')  # 0 stands for any other type.


def text_of(data: Buffer | None) -> str:
    return str(data or b"", "utf-8", "surrogateescape")


def accept_every_value(db: psycopg.Connection[Any]) -> None:
    for name in _TIME_TYPES:
        db.adapters.register_loader(name, _TimeOrText)
    # Under a rule a table's whole row is a record, and must read as it does without one.
    db.adapters.register_loader("record", _AnyText)
    # Such a database checks no text that it stores, and refuses to send bad text as UTF-8.
    if db.info.parameter_status("server_encoding") == "SQL_ASCII":
        db.execute("SET client_encoding = SQL_ASCII")
        set_json_loads(lambda data: json.loads(text_of(data)), db)  # type: ignore[arg-type]
        for kind in _TEXT_TYPES:
            db.adapters.register_loader(kind, _AnyText)


class _TimeOrText(Loader):
    """Keeps as text what Python has no value for: infinity, years BC, 24:00."""

    def __init__(self, oid: int, context: AdaptContext | None = None) -> None:
        super().__init__(oid, context)
        usual = psycopg.adapters.get_loader(oid, Format.TEXT)
        assert usual is not None
        self._load = usual(oid, context).load

    def load(self, data: Buffer) -> Any:
        try:
            return self._load(data)
        except (psycopg.DataError, OverflowError):
            return text_of(data)


class _AnyText(Loader):
    def load(self, data: Buffer) -> str:
        return text_of(data)
