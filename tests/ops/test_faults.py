"""Seeded faults during runs, saves and deployments.

ASSAY_TEST_FAULTS=100 makes it long, and ASSAY_TEST_SEED picks other faults.
"""

import os
import random
import sqlite3
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from queue import Empty, SimpleQueue

import psutil
import psycopg
import pytest

from assay.client import AssayClient
from tests.support.commands import wait_until
from tests.support.model_server import Cut, Fault, Hang, ModelServer
from tests.support.own_postgres import OwnPostgres, free_port
from tests.support.scripts import on_model

FAULTS = int(os.environ.get("ASSAY_TEST_FAULTS", 4))
SEED = int(os.environ.get("ASSAY_TEST_SEED", 0))
CASES = [{"key": f"c{n}", "question": f"{n}", "sql": f"SELECT a + {n} FROM t"} for n in range(12)]
BROKEN = "This version is broken."
RESUMES_WITHIN = 30
REPLIES = {"hang": Hang, "429": Fault(429), "500": Fault(500), "cut": Cut}


class Scenario:
    """A server, a worker, a warehouse and a model, with the ways to hurt each."""

    def __init__(self, install, postgres, chance):
        self.install, self.postgres, self.chance = install, postgres, chance
        self.bad_replies, self.commands, self.port = SimpleQueue(), [], free_port()
        self.stored, self.is_broken = {}, {}

    def reply(self, body):
        time.sleep(0.05)
        with suppress(Empty):
            return self.bad_replies.get_nowait()
        number = body["messages"][-1]["content"].split()[-1]
        is_wrong = BROKEN in body["messages"][0]["content"] and number == "11"
        return f"```sql\nSELECT a + {0 if is_wrong else number} FROM t\n```"

    def start_server(self):
        self.server = self.install.start("serve", "--no-worker", "--port", self.port, "--json")
        assert self.server.stdout.readline()

    def start_worker(self):
        self.worker = self.install.start("worker", quiet=True)

    def rows(self, sql):
        if url := self.install.variables.get("DATABASE_URL"):
            with psycopg.connect(url) as db:
                return db.execute(sql).fetchall()
        with closing(sqlite3.connect(self.install.home / "assay.sqlite3", timeout=30)) as db:
            return db.execute(sql).fetchall()

    def answers(self):
        whole = "JOIN workspaces_trace t ON t.id = trace_id AND t.error = ''"
        return dict(self.rows(f"SELECT a.id, trace_id FROM evals_attempt a {whole}"))

    def running(self):
        sums = "SELECT id, passed + failed + error FROM evals_run WHERE status = 'running'"
        return dict(self.rows(sums))

    def hurt(self, fault):
        self.stored |= self.answers()
        if fault == "worker":
            self.worker.kill()
            self.start_worker()
        elif fault == "worker's child":
            with suppress(psutil.NoSuchProcess, IndexError):
                self.chance.choice(psutil.Process(self.worker.pid).children(recursive=True)).kill()
        elif fault == "server":
            self.server.kill()
            self.server.wait()
            self.start_server()
        elif fault == "command":
            self.commands[-1].kill()
        elif fault == "postgres":
            self.postgres.crash_and_restart()
        elif fault == "warehouse":
            with psycopg.connect(f"{self.postgres.server}/postgres") as db:
                others = "FROM pg_stat_activity WHERE datname = 'warehouse'"
                db.execute(f"SELECT pg_terminate_backend(pid) {others}")
        else:
            for _ in range(3):
                self.bad_replies.put(REPLIES[fault])

    def begin_work(self, client, *, as_command):
        kind = self.chance.choice(["run", "save", "deploy"])
        name = "deployed" if kind == "deploy" else "saved"
        prompt = self.chance.choice([BROKEN, "Be right."])
        client.workspaces.push({"workspace": name, "prompt": prompt, "cases": CASES})
        version = len(client.versions.list(name)) + 1
        self.is_broken[name, version] = prompt == BROKEN
        if kind == "deploy":
            client.versions.save(name)
        if as_command:
            more = [version, "production"] if kind == "deploy" else []
            self.commands.append(self.install.start(kind, name, *more, quiet=True))
            wait_until(lambda: self.running() or self.commands[-1].poll() is not None)
        elif kind == "deploy":
            client.deployments.create(name, version, "production")
        else:
            {"run": client.runs.start, "save": client.versions.save}[kind](name)


@pytest.fixture(params=["sqlite", "postgresql"])
def scenario(request, install):
    with ExitStack() as stack:
        postgres = stack.enter_context(OwnPostgres())
        stack.callback(install.close)
        with psycopg.connect(f"{postgres.server}/postgres", autocommit=True) as db:
            db.execute("CREATE DATABASE warehouse")
        with psycopg.connect(f"{postgres.server}/warehouse") as db:
            db.execute("CREATE TABLE t AS SELECT 1 AS a")
        if request.param == "postgresql":
            install.variables["DATABASE_URL"] = f"{postgres.server}/postgres"
        yield Scenario(install, postgres, random.Random(f"{SEED} {request.param}"))


def test_nothing_is_lost_doubled_stuck_or_wrongly_passed(scenario):
    install, chance = scenario.install, scenario.chance
    install.run("organization", "default", "--admin", "olga")
    scenario.start_worker()
    client = AssayClient(
        f"http://127.0.0.1:{scenario.port}", install.run("token", "olga").out.strip()
    )
    scenario.start_server()
    kinds = ["worker", "worker's child", "server", "command", "postgres", "warehouse", *REPLIES]
    faults = [fault for _ in range(FAULTS) for fault in chance.sample(kinds, len(kinds))][:FAULTS]
    slowest = 0
    with ModelServer(scenario.reply) as model, client:
        shared = {
            **on_model(model, timeout=2),
            "warehouse": f"{scenario.postgres.server}/warehouse",
            "evaluator": {"kind": "execution", "probe": "off"},
        }
        client.workspaces.push({"workspace": "saved", **shared})
        client.workspaces.push(
            {"workspace": "deployed", "environments": {"production": {}}, **shared}
        )
        for fault in faults:
            asked = len(model.requests)
            scenario.begin_work(client, as_command=fault == "command")
            if chance.random() < 0.8:  # Otherwise it strikes while the work is queued.
                wait_until(
                    lambda asked=asked: len(model.requests) > asked or not scenario.running()
                )
            time.sleep(chance.uniform(0, 0.25))
            scenario.hurt(fault)
            struck, before = time.monotonic(), scenario.running()
            wait_until(
                lambda before=before: not before or scenario.running() != before, RESUMES_WITHIN
            )
            slowest = max(slowest, time.monotonic() - struck)
            wait_until(lambda: not scenario.running())
        check_the_totals(scenario)
        check_the_gate(scenario, client)
    print(f"{Counter(faults)}; work resumed within {slowest:.1f} s")


def check_the_totals(scenario):
    answers = scenario.answers()
    assert scenario.stored.items() <= answers.items()
    [(traces,)] = scenario.rows("SELECT COUNT(*) FROM workspaces_trace WHERE error = ''")
    assert traces == len(set(answers.values())) == len(answers) > 0
    sums = ", ".join(
        f"SUM(CASE outcome WHEN '{o}' THEN 1 ELSE 0 END)" for o in ("passed", "failed", "error")
    )
    recounted = scenario.rows(
        f"SELECT run_id, {sums}, COUNT(*) FROM evals_result GROUP BY 1 ORDER BY 1"
    )
    stored = "SELECT id, passed, failed, error, passed + failed + error FROM evals_run ORDER BY 1"
    assert recounted == scenario.rows(stored)
    assert scenario.rows("SELECT DISTINCT case_key FROM evals_result WHERE outcome = 'failed'") in (
        [],
        [("c11",)],
    )


def check_the_gate(scenario, client):
    for version in client.versions.list("saved"):
        expected = "failed" if scenario.is_broken["saved", version.number] else "passed"
        assert version.checks in (expected, "error")
    for deployment in client.deployments.list("deployed", limit=None):
        expected = "failed" if scenario.is_broken["deployed", deployment.version] else "deployed"
        assert deployment.status in (expected, "error")
