"""What the first release stored about people keeps its meaning."""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.commands import Install

RELEASE = Path(__file__).with_name("0.1")
RATE = """INSERT INTO feedback_feedback (trace_id, source, step, is_good, note, given_by, given_at)
    VALUES (7, 'admin', '', 0, 'Too high.', ?, '2026-12-26 10:00:00')"""
JOIN = """INSERT INTO auth_user (username, password, date_joined, is_superuser, is_staff, is_active,
    first_name, last_name, email) VALUES (?, 'hash', '2026-12-26 10:00:00', 0, 1, 1, '', '', '')"""
LOG = """INSERT INTO workspaces_auditentry (organization_id, actor, action, summary, details, at)
    VALUES (1, ?, 'staff.set', ?, '[]', '2026-12-26 10:00:01')"""


@pytest.mark.slow
def test_ratings_stay_and_the_audit_log_tells_who_made_each_account(tmp_path):
    database = tmp_path / "assay.sqlite3"
    database.write_bytes(gzip.decompress((RELEASE / "assay.sqlite3.gz").read_bytes()))
    key = json.loads((RELEASE / "facts.json").read_text())["secret_key"]
    with closing(sqlite3.connect(database, isolation_level=None)) as db:
        db.execute(RATE, ["olga"])
        db.executemany(JOIN, [["ana"], ["bo"]])
        db.executemany(LOG, [["olga", "Made ana an admin"], ["ana", "Made bo staff"]])
        ratings = db.execute("SELECT * FROM feedback_feedback").fetchall()
        with closing(Install(tmp_path, ASSAY_SECRET_KEY=key)) as install:
            assert install.run("status", "shop").status == 0
        assert db.execute("SELECT * FROM feedback_feedback").fetchall() == ratings
        db.execute(RATE, ["ana"])
        with pytest.raises(sqlite3.IntegrityError):
            db.execute(RATE, ["olga"])
        deeds = db.execute(
            "SELECT sponsor, deed, username FROM workspaces_sponsorship"
            " JOIN auth_user ON auth_user.id = account_id"
        )
        assert set(deeds) == {
            ("olga", "admin", "ana"),
            ("olga", "password", "ana"),
            ("olga", "password", "bo"),
            ("ana", "password", "bo"),
        }
