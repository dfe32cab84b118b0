"""Who may do what. Each service is tried by each of the cast, and by an account that was closed."""

import pytest
from django.db import transaction

from assay.core.errors import InvalidInput, NotFound, Refused
from evals.execution.services import stop_run
from evals.gate.services import deploy, promote, recheck_deployment, recheck_version
from evals.gate.versions import restore_version, save_version
from tests.evals.gate.steps import saved
from workspaces.accounts.access import (
    LOCAL,
    Forbidden,
    find_workspace,
    role_in,
    visible_organizations,
    visible_workspaces,
)
from workspaces.accounts.members import add_staff, ensure_organization, remove_staff, set_role
from workspaces.catalog.services import catalog_document, run_query
from workspaces.drafts.services import edit_draft, read_draft
from workspaces.models import Role
from workspaces.services import create_workspace, set_policy
from workspaces.settings.store import change_settings, read_settings

AGENT = {"kind": "http", "url": "http://agent.invalid/ask"}


def test_each_action_needs_its_role_and_a_stranger_finds_nothing(shop, cast, django_user_model):
    version = saved(shop)
    stopped, checks = save_version(shop, by=LOCAL)
    stop_run(checks, by=LOCAL)
    stop_run(deploy(version, "production", retest=True, by=LOCAL).run, by=LOCAL)
    tests = deploy(saved(shop), "production", retest=True, by=LOCAL).run
    seen, organization = read_draft(shop).digests, shop.organization
    boss = add_staff(organization, "boss", admin=True, by=LOCAL).user
    closed = django_user_model.objects.create(username="gone", is_superuser=True, is_active=False)
    ladder = [cast.vera, cast.ed, cast.olga, boss]
    actions = [
        (cast.ed, lambda by: edit_draft(shop, {"prompt": "New."}, seen=seen, by=by)),
        (cast.ed, lambda by: save_version(shop, by=by)),
        (cast.ed, lambda by: restore_version(version, by=by)),
        (cast.ed, lambda by: recheck_version(stopped, by=by)),
        (cast.ed, lambda by: run_query(shop, "SELECT 1", by=by)),
        (cast.ed, lambda by: catalog_document(shop, by=by)),
        (cast.olga, lambda by: promote(version, by=by)),
        (cast.olga, lambda by: deploy(version, "production", by=by)),
        (cast.olga, lambda by: recheck_deployment(version, "production", by=by)),
        (cast.olga, lambda by: stop_run(tests, by=by)),
        (cast.olga, lambda by: edit_draft(shop, {"agent": AGENT}, seen=seen, by=by)),
        (cast.olga, lambda by: change_settings(shop, lambda now: now.replace(ci=False), by=by)),
        (cast.olga, lambda by: set_role(shop, "ed", Role.ADMIN, by=by)),
        (boss, lambda by: set_policy(organization, require_ci=True, by=by)),
        (boss, lambda by: add_staff(organization, "new", admin=False, by=by)),
        (boss, lambda by: remove_staff(organization, "vera", by=by)),
        (boss, lambda by: create_workspace("other", organization, by=by)),
    ]
    for least, action in actions:
        for stranger in (cast.sam, closed):
            with pytest.raises(NotFound, match=r"There is no (workspace|organization) named"):
                action(stranger)
        for user in ladder[: ladder.index(least)]:
            with pytest.raises(Forbidden):
                action(user)
        with transaction.atomic():
            action(least)
            transaction.set_rollback(True)


BEYOND_AN_EDITOR = [
    {"ci": False},
    {"warehouse": "sqlite:///other.sqlite"},
    {"agent": AGENT},
    {"providers": {"default": {"base_url": "http://model.invalid/v1"}}},
    {"webhook": {"url": "http://hook.invalid", "secret": "s"}},
    {"environments": {"production": {"require_tests": False}}},
    {"users": {"nora": {"region": "south"}}},
    {"organization": "elsewhere"},
    {"workspace": "another"},
]


def test_a_file_cannot_do_what_its_pusher_may_not(shop, cast, push_shop):
    before = (read_draft(shop), read_settings(shop))
    for keys in BEYOND_AN_EDITOR:
        with pytest.raises((Forbidden, NotFound), match=r"Only an admin|no organization"):
            push_shop(by=cast.ed, force=True, prompt="Ed's.", **keys)
    shop = visible_workspaces(LOCAL).get(organization__name="default")
    assert (read_draft(shop), read_settings(shop)) == before


def test_an_editor_can_push_a_file_that_repeats_the_settings(shop, cast, push_shop):
    with pytest.raises(Forbidden):
        push_shop(by=cast.vera, prompt="Vera's.")
    push_shop(by=cast.ed, ci=True, organization="default", prompt="Ed's.")
    assert read_draft(shop).prompt == "Ed's."


def test_a_strangers_file_does_not_touch_a_workspace_of_the_same_name(shop, cast, push_shop):
    with pytest.raises(InvalidInput, match="is taken"):
        push_shop(by=cast.sam, organization="elsewhere", warehouse="", cases=[], prompt="Sam's.")
    assert not read_draft(shop).prompt


def test_only_ones_own_organizations_and_workspaces_exist(shop, cast):
    create_workspace("sibling", shop.organization, by=LOCAL)
    assert list(visible_workspaces(cast.olga)) == [shop]
    assert not visible_workspaces(cast.sam)
    assert [each.name for each in visible_organizations(cast.sam)] == ["elsewhere"]
    with pytest.raises(NotFound):
        find_workspace("shop", by=cast.sam)
    with pytest.raises(NotFound):
        ensure_organization("brand-new", by=cast.sam)
    with pytest.raises(NotFound, match="not on the staff"):
        set_role(shop, "sam", Role.VIEWER, by=cast.olga)


def test_a_role_ends_with_the_place_and_stays_behind_in_a_move(shop, cast, push_shop):
    remove_staff(shop.organization, "ed", by=LOCAL)
    add_staff(shop.organization, "ed", admin=False, by=LOCAL)
    assert role_in(shop, cast.ed) is None
    moved = push_shop(organization="elsewhere")
    assert (role_in(moved, cast.olga), role_in(moved, cast.sam)) == (None, Role.ADMIN)


def test_an_organizations_admin_cannot_leave_it_without_one(cast):
    theirs = visible_organizations(cast.sam).get()
    with pytest.raises(Refused, match="another admin"):
        remove_staff(theirs, "sam", by=cast.sam)
    with pytest.raises(Refused, match="another admin"):
        add_staff(theirs, "sam", admin=False, by=cast.sam)
