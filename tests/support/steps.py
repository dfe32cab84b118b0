"""Most tests begin with the same few steps, such as a push, a save and a run.

A `@step` runs for real the first time that it follows a given series of steps. A later test that
gets there by the same series is given a copy of the rows and files that it left. Any other write
to the database ends the series, and so does `monkeypatch`, `settings`, or a server that is not
`at_usual_port`. One that is there is given a copy of its requests.
A copy's times are moved so that its last step has just ended.
"""

import copy
import re
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cache, wraps
from pathlib import Path

import pytest
from django.conf import settings
from django.contrib import auth
from django.contrib.sessions.backends.db import SessionStore
from django.core.cache import caches
from django.db import connection
from django.db.models import Model
from django.test import Client
from django.utils import timezone

from tests.support.scripted_server import usual_servers

# Fixtures that see more of a step than what it leaves.
WATCHERS = {"caplog", "capsys"}
_OUTSIDE = re.compile(rb"127\.0\.0\.1|localhost|kind\W+python")
_NOT_COPIED = {"django_migrations", "django_content_type", "auth_permission", "django_session"}


@dataclass(frozen=True)
class _Copy:
    rows: dict[str, list[tuple]]
    files: dict[Path, bytes]
    requests: list[list[tuple]]  # Of each usual server.
    made_at: datetime
    result: object


@dataclass
class _Series:
    folder: Path
    patches: pytest.MonkeyPatch
    writes: int  # SQLite's count, after the last step.
    depth: int  # Of savepoints. What is written within another may be rolled back.
    key: object = ()  # None once the series has ended.

    @property
    def goes_on(self):
        is_untouched = (self.writes, self.depth) == (_writes(), len(connection.savepoint_ids))
        is_patched = any(vars(self.patches).values()) or not settings.SETTINGS_MODULE
        return self.key is not None and is_untouched and not is_patched

    def files(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}


_copies: dict[object, _Copy] = {}
_series: _Series | None = None


@contextmanager
def copying_steps(folder, monkeypatch):
    """For a test whose database is empty, and in a transaction."""
    global _series
    caches["default"].clear()  # It counts the requests of each token, and tokens are copied.
    _series = _Series(folder, monkeypatch, _writes(), len(connection.savepoint_ids))
    try:
        yield
    finally:
        _series = None


def end_series():
    if _series:
        _series.key = None


def signed_in(user):
    """A client. Its session is no part of a series, since no step reads it."""
    client, before = Client(), _series and _writes()
    session = SessionStore()  # As `force_login` leaves it, which takes twenty queries.
    session[auth.SESSION_KEY] = str(user.pk)
    session[auth.BACKEND_SESSION_KEY] = "django.contrib.auth.backends.ModelBackend"
    session[auth.HASH_SESSION_KEY] = user.get_session_auth_hash()
    session.create()
    client.cookies[settings.SESSION_COOKIE_NAME] = session.session_key
    if _series:
        _series.writes += _writes() - before
    return client


def step(function):
    """It must depend on its arguments, the database and the test's folder alone."""

    @wraps(function)
    def perform(*arguments, **options):
        series = _series
        if not (series and series.goes_on):
            return function(*arguments, **options)
        files, call = series.files(), repr(_plain([arguments, options]))
        key = (
            series.key,
            function.__module__,
            function.__qualname__,
            call,
            frozenset(files.items()),
            *(server.origin for server in usual_servers),
        )
        calling_key = (key, _behaviour())  # For a step that calls a server.
        if calling_key in _copies:
            key = calling_key
        if made := _copies.get(key):
            result = _restore(made, files)
        else:
            counts = [len(server.requests) for server in usual_servers]
            try:
                result = function(*arguments, **options)
            finally:
                series.key = None
            files = series.files()
            is_changed = _behaviour() != calling_key[1]
            if is_changed or any(map(_names_outside, [call.encode(), *files.values()])):
                return result
            requests = list(map(_requests_since, usual_servers, counts))
            key = calling_key if any(requests) else key
            _copies[key] = _Copy(
                _rows(), files, requests, timezone.now(), _fresh(result, copy.copy)
            )
        series.key, series.writes = key, _writes()
        return result

    return perform


def _names_outside(content):
    for server in usual_servers:
        content = content.replace(f"{server.origin}/".encode(), b"")
    return _OUTSIDE.search(content)


def _behaviour():
    parts = (part for server in usual_servers for part in server.behaviour)
    return tuple(part if callable(part) else repr(part) for part in parts)


def _requests_since(server, count):
    """From the end, since a test may clear one of these lists."""
    new = range(count - len(server.requests), 0)
    return [(server.paths[n], server.headers[n], server.requests[n]) for n in new]


def _writes():
    return connection.connection.total_changes


def _plain(value):
    if isinstance(value, Model):
        fields = {each.attname: vars(value).get(each.attname) for each in value._meta.fields}
        return type(value), [each for each in fields.values() if not isinstance(each, datetime)]
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    return [_plain(each) for each in value] if isinstance(value, list | tuple) else value


def _fresh(value, renew):
    if isinstance(value, Model):
        return renew(value)
    if type(value) in (list, tuple):
        return type(value)(_fresh(each, renew) for each in value)
    return copy.deepcopy(value)


@cache
def _tables():
    names = set(connection.introspection.table_names()) - _NOT_COPIED
    return [*names, "sqlite_sequence"]  # Last, since an insert writes to it.


def _rows():
    read = connection.connection.execute
    return {table: read(f"SELECT * FROM {table}").fetchall() for table in _tables()}


def _restore(made, files):
    later, database = timezone.now() - made.made_at, connection.connection
    for table, rows in made.rows.items():
        database.execute(f"DELETE FROM {table}")
        if rows:
            moved = [[c + later if isinstance(c, datetime) else c for c in row] for row in rows]
            marks = ", ".join("?" * len(rows[0]))
            database.executemany(f"INSERT INTO {table} VALUES ({marks})", moved)
    for path in files.keys() - made.files.keys():
        path.unlink()
    for path, content in made.files.items() - files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    for server, requests in zip(usual_servers, made.requests, strict=True):
        for request in requests:
            server.record(*request)
    return _fresh(made.result, lambda row: type(row).objects.get(pk=row.pk))
