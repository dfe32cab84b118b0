"""Walks the URL configuration, so that a screen added later is covered without a word here."""

import re
import uuid

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from assay.urls import site
from assay.web.screen import Screen, WorkspaceScreen
from tests.support.commands import assay
from workspaces.models import Role

OPEN_TO_ALL = {"setup", "login", "logout"}
# All that a viewer may post: feedback, and changes to their own account.
VIEWERS_MAY_POST = {"result", "trace_feedback", "tokens", "password_change"}
SHOW_FEEDBACK_FORMS = {*VIEWERS_MAY_POST, "trace", "trace_grades"}
PLACES = {"workspace", "organization"}
UNKNOWN = {"IntConverter": 1, "UUIDConverter": uuid.UUID(int=1)}
ROUTES = [route for route in site.get_urls() if route.name not in OPEN_TO_ALL]
SCREENS = site.screens


def actions_of(route):
    names = dir(route.callback.view_class)
    return [name.removeprefix("on_") for name in names if name.startswith("on_")]


def address(route, known):
    arguments = {
        name: known.get(name, UNKNOWN.get(type(converter).__name__, "x"))
        for name, converter in route.pattern.converters.items()
    }
    return reverse(f"admin:{route.name}", kwargs=arguments)


def statuses(client, route, known):
    url = address(route, known)
    posts = [client.post(url, {"action": action}) for action in actions_of(route)]
    return {response.status_code for response in [client.get(url), *posts]}


@pytest.fixture
def known(shop, cast):
    """A real value for each argument that routes take."""
    assert assay("save", "shop").status == assay("promote", "shop", 1).status == 0
    return {
        "workspace": "shop",
        "organization": "default",
        "run": shop.runs.get().pk,
        "result": shop.results.first().pk,
        "trace": shop.traces.first().pk,
        "key": "orders",
        "environment": "production",
        "format": "csv",
    }


def test_every_route_is_a_screen_and_those_of_a_workspace_check_the_role():
    assert len(SCREENS) > 40
    for route in SCREENS:
        kind = WorkspaceScreen if "workspace" in route.pattern.converters else Screen
        assert issubclass(route.callback.view_class, kind), route.name


def test_an_anonymous_visitor_is_sent_to_log_in(client, known):
    for route in ROUTES:
        for response in (client.get(address(route, known)), client.post(address(route, known))):
            assert response.get("Location", "").startswith("/admin/login/?next="), route.name


def test_no_post_is_taken_without_its_csrf_token(known, cast):
    client = Client(enforce_csrf_checks=True)
    client.force_login(cast.olga)
    for route in SCREENS:
        assert "That form has expired" in client.post(address(route, known)).text, route.name


def test_a_viewer_can_post_only_feedback(client, known, cast):
    client.force_login(cast.vera)
    for route in SCREENS:
        if route.name in VIEWERS_MAY_POST:
            continue
        for action in actions_of(route):
            response = client.post(address(route, known), {"action": action, "name": "new"})
            assert response.status_code == 403, (route.name, action)
        assert client.post(address(route, known)).status_code in (400, 403, 405), route.name


def test_a_viewer_reads_without_writing_and_is_offered_no_form(client, known, cast):
    client.force_login(cast.vera)
    for route in SCREENS:
        with CaptureQueriesContext(connection) as queries:
            response = client.get(address(route, known))
        writes = [q["sql"] for q in queries if q["sql"].startswith(("INSERT", "UPDATE", "DELETE"))]
        assert writes == [], route.name
        if getattr(route.callback.view_class, "role_to_see", Role.VIEWER) > Role.VIEWER:
            assert response.status_code == 403, route.name
        elif response.status_code == 200 and route.name not in SHOW_FEEDBACK_FORMS:
            main = response.getvalue().decode().partition("<main")[2]
            assert not re.search(r'hx-post|<button[^>]* name="action"', main), route.name


def test_another_organization_finds_nothing(client, known, cast):
    client.force_login(cast.sam)
    for route in SCREENS:
        if PLACES & set(route.pattern.converters):
            assert statuses(client, route, known) == {404}, route.name
        else:
            page = client.get(address(route, known)).text
            assert not re.search(r"/shop/|>shop<|olga|/default/", page), route.name


def test_ids_of_another_workspace_find_nothing_in_ones_own(client, known, cast, push_shop):
    push_shop(workspace="own", organization="elsewhere")
    client.force_login(cast.sam)
    for route in SCREENS:
        kinds = {type(converter).__name__ for converter in route.pattern.converters.values()}
        if "IntConverter" in kinds:
            assert statuses(client, route, known | {"workspace": "own"}) == {404}, route.name
