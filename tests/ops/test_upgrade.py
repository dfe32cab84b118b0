"""Work that a release left in its queue, under its own task names, finishes after an upgrade.

To record the database again, from a checkout of that release:

    python -m tests.ops.test_upgrade CHECKOUT
"""

import gzip
import os
import pickle
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from django.core import signing

from tests.support.commands import Install, wait_until

DATABASE = Path(__file__).with_name("queued_by_0.1.sqlite3.gz")
SECRET_KEY = "a key that guards only this fixture, and so is no secret at all"
WORKSPACE = """
workspace: shop
agent: {kind: recorded, answers: [{question: Hi, text: Hello.}, {question: Bye, text: Goodbye.}]}
cases:
  - {key: hi, kind: text, question: Hi, text: Hello.}
  - {key: bye, kind: text, question: Bye, text: Goodbye.}
"""
QUEUE_WORK_IN_0_1 = """
from evals.audit.auditing import AuditOptions, start_audit
from evals.cases.running import start_screen_run
from evals.gate.saving import save_version
from evals.runs.tasks import enqueue
from workspaces.jobs.queue import enqueue_job
from workspaces.models import Workspace
from workspaces.people.access import LOCAL
from workspaces.schedules.clock import start_clock
shop = Workspace.objects.get()
start_screen_run(shop, None, ["hi"], by=LOCAL)
enqueue(save_version(shop, by=LOCAL)[1])
enqueue_job(start_audit(shop, AuditOptions(), by=LOCAL))
start_clock()
"""
LONG_AGO = "2020-01-01 00:00:00"


@pytest.mark.slow
def test_runs_jobs_and_the_clock_queued_by_the_release_go_on(tmp_path):
    (home := tmp_path / "home").mkdir()
    (home / "assay.sqlite3").write_bytes(gzip.decompress(DATABASE.read_bytes()))
    db = sqlite3.connect(home / "assay.sqlite3", timeout=30, isolation_level=None)

    def column(sql):
        return [value for (value,) in db.execute(sql).fetchall()]

    with closing(db), closing(Install(home, ASSAY_SECRET_KEY=SECRET_KEY)) as install:
        assert [task_name(each) for each in column("SELECT payload FROM django_q_ormq")] == [
            "evals.runs.tasks.drive_run",
            "evals.runs.tasks.drive_run",
            "workspaces.jobs.performing.perform_job",
            "workspaces.schedules.firing.start_due",
        ]
        # The upgrade took a while, so nothing has been heard of this work since.
        db.execute("UPDATE evals_run SET heartbeat_at = ?, queued_at = ?", [LONG_AGO] * 2)
        db.execute("UPDATE workspaces_job SET heartbeat_at = ?", [LONG_AGO])
        db.execute("UPDATE django_q_ormq SET lock = ?", [LONG_AGO])
        install.start("worker", quiet=True)
        wait_until(lambda: column("SELECT status FROM evals_run") == ["finished"] * 2, 180)
        audits = "SELECT status FROM workspaces_job WHERE kind = 'audit'"
        wait_until(lambda: column(audits) == ["finished"])
        wait_until(lambda: not column("SELECT id FROM django_q_ormq"))
        assert column("SELECT outcome FROM evals_result") == ["passed"] * 3
        assert column("SELECT checks FROM workspaces_version") == ["passed"]
        assert column("SELECT func FROM django_q_schedule") == [
            "workspaces.jobs.schedules.start_due"
        ]


def task_name(payload):
    """django-q2 stores a pickle, signed in Django's way."""
    signed = signing.TimestampSigner(key=SECRET_KEY, salt="assay").unsign(payload)
    return pickle.loads(signing.b64_decode(signed.encode()))["func"]


def record(checkout):
    with TemporaryDirectory() as folder:
        home = Path(folder, "home")
        Path(folder, "shop.yaml").write_text(WORKSPACE)
        variables = os.environ | {"ASSAY_HOME": str(home), "ASSAY_SECRET_KEY": SECRET_KEY}
        for arguments in (["push", "shop.yaml"], ["shell", "-c", QUEUE_WORK_IN_0_1]):
            command = [sys.executable, checkout / "manage.py", *arguments]
            subprocess.run(command, env=variables, cwd=folder, check=True)
        with closing(sqlite3.connect(home / "assay.sqlite3")) as db:
            db.execute("VACUUM INTO ?", [f"{folder}/copy"])
        DATABASE.write_bytes(gzip.compress(Path(folder, "copy").read_bytes()))


if __name__ == "__main__":
    record(Path(sys.argv[1]).resolve())
