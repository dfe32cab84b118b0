"""What tests need from outside the repository: database servers and the public data sets."""

import os
import uuid
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote, urlsplit

import psycopg
import pymysql
import pytest

ROOT = Path(__file__).resolve().parents[2]
PUBLIC_DATA = Path(os.environ.get("ASSAY_TEST_DATA", ROOT.parent / "shared" / "data"))


def missing_service(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def public_data(*parts):
    path = PUBLIC_DATA.joinpath(*parts)
    if not path.exists():
        pytest.skip(f"set ASSAY_TEST_DATA to the public data sets; {Path(*parts)} is absent")
    return path


@contextmanager
def postgres_database(script="", *, like=None):
    """The URL of a new database on the test server, dropped afterwards. `like` is one to copy."""
    server = os.environ.get("ASSAY_TEST_POSTGRES")
    if not server:
        missing_service("set ASSAY_TEST_POSTGRES to a superuser's URL to test on PostgreSQL")
    name = f"assay_test_{uuid.uuid4().hex}"
    url = urlsplit(server)._replace(path=f"/{name}").geturl()
    with psycopg.connect(server, autocommit=True) as admin:
        template = urlsplit(like).path.strip("/") if like else "template1"
        admin.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        try:
            if script:
                with psycopg.connect(url, autocommit=True) as connection:
                    connection.execute(script)
            yield url
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def mysql_connection(url, **options):
    parts = urlsplit(url)
    return pymysql.connect(
        host=parts.hostname,
        port=parts.port,
        user=parts.username,
        password=unquote(parts.password or ""),
        database=parts.path.strip("/") or None,
        autocommit=True,
        ssl_disabled=True,
        **options,
    )


@contextmanager
def mysql_database():
    server = os.environ.get("ASSAY_TEST_MYSQL")
    if not server:
        missing_service("set ASSAY_TEST_MYSQL to root's URL to test on MySQL or MariaDB")
    name = f"assay_test_{uuid.uuid4().hex}"
    with mysql_connection(server) as admin:
        admin.query(f"CREATE DATABASE {name} CHARACTER SET utf8mb4 COLLATE utf8mb4_unicode_ci")
        try:
            yield urlsplit(server)._replace(path=f"/{name}").geturl()
        finally:
            admin.query(f"DROP DATABASE {name}")
