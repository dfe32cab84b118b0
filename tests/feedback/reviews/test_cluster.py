"""A real django-q2 cluster."""

import json
import sqlite3
from contextlib import closing

from tests.support.commands import wait_until
from tests.support.reviews import ReviewModel
from tests.support.shop import write_workspace_file

OVERDUE = """
INSERT INTO workspaces_schedule (workspace_id, kind, cron, arguments, due_at)
SELECT id, 'review', '0 3 * * *', '{}', datetime('now', '-7 days') FROM workspaces_workspace
"""
REVIEWS = "SELECT status, started_by, result FROM workspaces_job WHERE kind = 'review'"


def test_a_scheduled_review_fires_once_and_proposes_a_fix(install, tmp_path):
    [path] = install.home.glob("*.sqlite3")
    with ReviewModel() as model, closing(sqlite3.connect(path, 60, isolation_level=None)) as db:
        assert install.run("push", write_workspace_file(tmp_path, **model.keys)).status == 0
        assert install.run("run", "shop").status == 1
        db.execute(OVERDUE)
        install.start("worker")
        wait_until(lambda: db.execute(f"{REVIEWS} AND ended_at NOTNULL").fetchall())
        [(status, started_by, result)] = db.execute(REVIEWS)
    assert (status, started_by) == ("finished", "(schedule)")
    assert [each["recommended"] for each in json.loads(result)["proposals"]] == [True]
