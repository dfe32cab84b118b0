"""Schemathesis, seeded, against the application with real objects in it."""

import os
import socket

import psycopg
import pytest
import schemathesis
from django.core.management import call_command
from django.core.signals import request_finished, request_started
from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections, transaction
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from tests.support.api import Api, do_queued_work
from tests.support.shop import ORDERS, REGIONS, WRONG_REVENUE, recorded

pytestmark = pytest.mark.slow
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
EXAMPLES = int(os.environ.get("ASSAY_TEST_API_EXAMPLES", 4))
SHARDS = 2


def test_the_document_is_valid_openapi(tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yaml")
    assert "/api/v1/workspaces/{workspace}/ask/" in (tmp_path / "schema.yaml").read_text()


@pytest.fixture
def known(cast, push_shop, django_user_model):
    """A superuser's token, and a real object for each parameter of a path."""
    api = Api(django_user_model.objects.create_superuser("root"))
    api("POST", "versions/")
    do_queued_work()
    deployment = api("POST", "deployments/", {"version": 1})["id"]
    push_shop(agent=recorded(ORDERS, WRONG_REVENUE), **REGIONS)
    run = api("POST", "runs/")["id"]
    do_queued_work()
    [result] = api("GET", "results/?outcome=failed")["results"]
    api("PUT", f"results/{result['id']}/label/", {"should_pass": True, "note": "It will do."})
    task = api("POST", "ask/", {"question": ORDERS["question"]})["task_id"]
    api("PATCH", f"/traces/{task}/feedback/user/", {"overall": {"rating": False}})
    grader = api("POST", "graders/", {"rubric": "Be right.", "rubric_name": "Right"})
    return api.secret, {
        "workspace": "shop",
        "organization": "default",
        "username": "ed",
        "run": run,
        "result": result["id"],
        "task_id": task,
        "grader": grader["grader_agent_id"],
        "deployment": deployment,
        "number": 1,
        "key": "orders",
        "source": "user",
    }


@pytest.fixture
def application(monkeypatch):
    """It contacts no address that a generated request names, and keeps the test's database open."""

    def refuse(*arguments, **named):
        raise socket.gaierror("This test has no network.")

    def refuse_postgres(*arguments, **named):
        raise psycopg.OperationalError("This test has no network.")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(psycopg.Connection, "_get_connection_params", refuse_postgres)
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)
    yield get_wsgi_application()
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)


@pytest.mark.parametrize("shard", range(SHARDS))
def test_no_server_error_and_no_reply_that_the_document_does_not_describe(
    shard, known, application
):
    secret, objects = known
    schema = schemathesis.openapi.from_wsgi("/api/v1/schema/?format=json", application)
    operations = [result.ok() for result in schema.get_all_operations()][shard::SHARDS]
    statuses = []
    for operation in operations:
        modes = list(schemathesis.GenerationMode)

        @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=HealthCheck)
        @given(operation.as_strategy(modes[0]) | operation.as_strategy(modes[1]))
        def check(case):
            names = case.path_parameters or {}
            case.path_parameters = {name: objects.get(name, names[name]) for name in names}
            with transaction.atomic():
                response = case.call(headers={"Authorization": f"Bearer {secret}"})
                transaction.set_rollback(True)
            case.validate_response(response, checks=CHECKS)
            statuses.append(response.status_code)

        check()
    assert sum(status < 300 for status in statuses) > len(operations) / 2
