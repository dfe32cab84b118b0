"""Two people at once, on each of the databases that Assay itself can live in."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from threading import Barrier, Event

import environ
import pytest
from django.core.management import call_command
from django.db import connection, connections, transaction

from assay.core.errors import NotFound, Refused
from evals.execution.services import stop_run
from evals.gate.emergency import decide_emergency, request_emergency
from evals.gate.services import deploy, recheck_version
from evals.gate.versions import save_version
from tests.evals.gate.steps import PRODUCTION, WRONG_AGENT, execute, finished, live, saved
from tests.support.agent_server import AgentServer
from tests.support.commands import wait_until
from tests.support.scripts import http_agent
from tests.support.services import postgres_database
from tests.support.shop import ORDERS
from workspaces.accounts.access import LOCAL
from workspaces.accounts.members import remove_staff, set_role
from workspaces.drafts.services import edit_draft, read_draft
from workspaces.drafts.snapshots import read_snapshot
from workspaces.models import Role
from workspaces.services import set_policy

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.slow]


@contextmanager
def own_database_at(url):
    """Threads that start meanwhile connect there too."""
    settings, usual = connections.settings["default"], connections["default"]
    given = {"default": environ.Env.db_url_config(url)}
    connections.settings["default"] = connections.configure_settings(given)["default"]
    connections["default"] = connections.create_connection("default")
    try:
        yield
    finally:
        connection.close()
        connections.settings["default"], connections["default"] = settings, usual


@pytest.fixture(scope="module")
def migrated_postgres(django_db_blocker):
    with postgres_database() as url:
        with django_db_blocker.unblock(), own_database_at(url):
            call_command("migrate", verbosity=0)
        yield url


@pytest.fixture(autouse=True, params=["sqlite", "postgresql"])
def own_database(request, transactional_db):
    if request.param == "sqlite":
        yield
        return
    with own_database_at(request.getfixturevalue("migrated_postgres")):
        assert connection.vendor == "postgresql"
        yield
        connection.cursor().execute("TRUNCATE workspaces_organization CASCADE")


def on_own_connection(action):
    try:
        return action()
    except Refused as refusal:
        return refusal
    finally:
        connection.close()


def at_once(*actions):
    """What each returned, or the refusal that it met."""
    start = Barrier(len(actions))

    def perform(action):
        connection.ensure_connection()
        start.wait()
        return on_own_connection(action)

    with ThreadPoolExecutor(len(actions)) as pool:
        return list(pool.map(perform, actions))


def test_saves_at_once_get_a_number_and_a_run_each(shop):
    versions = at_once(*[partial(saved, shop)] * 4)
    assert sorted(version.number for version in versions) == [1, 2, 3, 4]
    assert [(v.checks, v.runs.get().passed) for v in versions] == [("passed", 2)] * 4


def test_an_older_deployment_never_replaces_a_newer(push_shop):
    shop = push_shop(environments=PRODUCTION)
    older, newer = (deploy(saved(shop), "production", by=LOCAL) for _ in range(2))
    assert [finished(each).status for each in (newer, older)] == ["deployed", "superseded"]
    assert live() == {"production": 2}


def test_of_deployments_at_once_the_last_that_passes_stays_live(push_shop):
    shop = push_shop(environments=PRODUCTION)
    versions = [saved(shop) for _ in range(3)]
    push_shop(agent=WRONG_AGENT)
    versions.append(saved(shop))
    asked = at_once(*(partial(deploy, version, "production", by=LOCAL) for version in versions))
    *good, bad = at_once(*(partial(finished, deployment) for deployment in asked))
    last = max(good, key=lambda deployment: deployment.pk)
    assert (last.status, bad.status) == ("deployed", "failed")
    assert live() == {"production": last.version.number}


def test_an_edit_during_the_checks_is_neither_tested_nor_saved(push_shop):
    asked, edited = Event(), Event()

    def answer(body):
        asked.set()
        assert edited.wait(30)
        return {"sql": ORDERS["sql"] if body["context"]["prompt"] == "Mended." else "SELECT 0"}

    def mend():
        assert asked.wait(30)
        edit_draft(shop, {"prompt": "Mended."}, seen=read_draft(shop).digests, by=LOCAL)
        edited.set()

    with AgentServer(answer) as agent:
        cases = [ORDERS, {**ORDERS, "key": "again", "question": "And now?"}]
        shop = push_shop(agent=http_agent(agent), cases=cases, prompt="Broken.", concurrency=1)
        version, _ = at_once(partial(saved, shop), mend)
    assert (version.checks, version.runs.get().failed) == ("failed", 2)
    assert (read_snapshot(version.snapshot).prompt, read_draft(shop).prompt) == (
        "Broken.",
        "Mended.",
    )


def test_of_edits_to_one_item_at_once_only_one_is_kept_and_the_others_are_told(shop):
    edits = [partial(edit_draft, shop, {"prompt": text}, seen={}, by=LOCAL) for text in "abcd"]
    (kept,) = [each for each in at_once(*edits) if not isinstance(each, Refused)]
    assert read_draft(shop).prompt == kept[0].after


def test_checks_that_two_people_continue_and_drive_are_decided_once(shop):
    version, run = save_version(shop, by=LOCAL)
    stop_run(run, by=LOCAL)
    outcomes = at_once(*[partial(recheck_version, version, by=LOCAL)] * 2)
    (run,) = [each for each in outcomes if not isinstance(each, Refused)]
    at_once(*[partial(execute, run)] * 2)
    assert shop.audit_log.filter(summary__startswith="Checks of v1 passed").count() == 1


def test_a_save_that_waited_for_a_new_policy_obeys_it(push_shop):
    shop, started = push_shop(ci=False), Event()

    def save():
        started.set()
        return save_version(shop, unverified=True, by=LOCAL)

    def is_waiting():
        if connection.vendor == "sqlite":
            return started.is_set()
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT 1 FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))"
            )
            return cursor.fetchone()

    with ThreadPoolExecutor() as pool:
        with transaction.atomic():
            set_policy(shop.organization, require_ci=True, by=LOCAL)
            saving = pool.submit(on_own_connection, save)
            wait_until(is_waiting)
        assert saving.result().code == "checks_are_on"


def test_of_an_approval_and_the_askers_removal_at_once_only_one_decides(push_shop, cast):
    shop = push_shop(agent=WRONG_AGENT)
    set_policy(shop.organization, allow_emergency=True, by=LOCAL)
    set_role(shop, "ed", Role.ADMIN, by=LOCAL)
    request = request_emergency(
        saved(push_shop(agent=WRONG_AGENT)), "production", reason="Down.", by=cast.olga
    )

    def approve():
        with suppress(NotFound):
            decide_emergency(shop, request.pk, approve=True, by=cast.ed)

    at_once(approve, partial(remove_staff, shop.organization, "olga", by=LOCAL))
    (decision,) = shop.audit_log.filter(action__in=["deployment.deployed", "deployment.blocked"])
    assert live() == {"production": 1 if decision.action == "deployment.deployed" else None}
