"""The admin's lists across workspaces."""

import re

import pytest
from django.apps import apps
from django.urls import reverse

from evals.models import Run
from feedback.models import Feedback, Proposal
from tests.support.commands import assay
from tests.support.steps import step
from tests.support.visitor import Visitor
from workspaces.models import Job

LISTS = [
    "workspaces_workspace",
    "workspaces_version",
    "workspaces_job",
    "evals_run",
    "evals_deployment",
    "feedback_feedback",
    "feedback_proposal",
]


@step
def fill(workspace):
    name = workspace.name
    assert assay("save", name).status == assay("promote", name, 1).status == 0
    trace = workspace.traces.first()
    Feedback.objects.create(trace=trace, source="admin", is_good=False, note="<b>Too low</b>")
    Proposal.objects.create(workspace=workspace, title="Count only paid orders", origin="api")
    Job.objects.create(workspace=workspace, kind="audit")
    Job.objects.create(workspace=workspace, kind="scheduled_run")


def links(page):
    return re.findall(r'<th class="field-[^"]*"><a href="([^"]+)"', page.text)


def visit(user, name):
    return Visitor(user, f"{name}_changelist")


def test_each_list_shows_ones_own_rows_and_links_to_their_screens(shop, cast, push_shop):
    fill(shop)
    before = {name: visit(cast.vera, name).count_queries() for name in LISTS}
    fill(push_shop(workspace="secret", organization="elsewhere"))
    for name in LISTS:
        vera = visit(cast.vera, name)
        page = vera.get()
        assert links(page), name
        assert not re.search("secret|elsewhere", page.text), name
        for link in links(page):
            assert link.startswith("/admin/w/shop/")
            assert vera.client.get(link).status_code == 200, link
        assert links(vera.get(q="secret")) == []
        assert links(vera.get(q="shop")) == links(page)
        assert "/w/shop/" not in visit(cast.sam, name).get().text
    cast.vera.is_superuser = True
    cast.vera.save()
    for name in LISTS[1:]:
        assert visit(cast.vera, name).count_queries() <= before[name] + 1, name
        assert all("/w/secret/" in x for x in links(visit(cast.vera, name).get(workspace="secret")))


def test_every_filter_and_order_that_is_offered_works(shop, cast):
    fill(shop)
    for name in LISTS:
        olga = visit(cast.olga, name)
        offered = set(re.findall(r'<a href="(\?[^"]+)"', olga.get().text))
        assert offered, name
        for query in offered:
            page = olga.client.get(olga.address + query.replace("&amp;", "&"))
            assert page.status_code == 200, (name, query)
    feedback = visit(cast.olga, "feedback_feedback")
    assert "&lt;b&gt;Too low" in feedback.get(is_good__exact=0).text
    assert "Nothing matches" in feedback.get(is_good__exact=1).text


def test_runs_are_filtered_by_the_outcomes_of_their_results(shop, cast):
    fill(shop)
    runs = visit(cast.vera, "evals_run")
    assert links(runs.get(result="failed")) == []
    shop.runs.update(failed=1)
    assert links(runs.get(result="failed")) == links(runs.get()) != []
    for other in ("error", "needs_review", "concurrency"):
        assert "Nothing matches" in runs.get(result=other).text


def test_a_row_is_found_by_the_name_that_it_shows(shop, cast):
    fill(shop)
    for name in LISTS:
        vera = visit(cast.vera, name)
        link, shown = re.search(
            r'<th class="field-[^"]*"><a href="(.+?)">(.+?)<', vera.get().text
        ).groups()
        assert link in links(vera.get(q=shown)), shown
        assert links(vera.get(q=f"{shown}99")) == [], shown


def test_a_long_note_is_cut_short(shop, cast):
    fill(shop)
    Feedback.objects.update(note="x" * 5000)
    assert f">{'x' * 199}…<" in visit(cast.vera, "feedback_feedback").get().text


@pytest.mark.parametrize(
    ("name", "query"),
    [
        ("workspaces_workspace", {"sealed_connections__startswith": "g"}),
        ("workspaces_job", {"arguments__icontains": "a"}),
        ("feedback_feedback", {"trace__rows__icontains": "a"}),
        ("evals_run", {"workspace": "\x00"}),
    ],
)
def test_a_column_that_is_not_shown_cannot_be_searched(cast, name, query):
    assert visit(cast.olga, name).get(**query).status_code == 400


def test_nothing_can_be_added_edited_or_deleted(shop, cast):
    fill(shop)
    cast.olga.is_superuser = True
    cast.olga.save()
    for name in LISTS:
        olga, rows = visit(cast.olga, name), apps.get_model(*name.split("_")).objects
        pk = rows.first().pk
        for page in ("add/", f"{pk}/change/", f"{pk}/delete/"):
            assert olga.client.get(olga.address + page).status_code == 404
        olga.post(action="delete_selected", index=0, _selected_action=pk, post="yes")
        assert rows.filter(pk=pk).exists()
    assert olga.client.get(reverse("admin:index") + "django_q/schedule/").status_code == 404


@pytest.mark.parametrize(("name", "model"), [("workspaces_job", Job), ("evals_run", Run)])
def test_only_an_editor_of_its_workspace_can_stop_work(shop, cast, name, model):
    fill(shop)
    work = model.objects.first()
    model.objects.filter(pk=work.pk).update(status="running")
    assert "Stop the ticked" not in visit(cast.vera, name).get().text
    for user, status in [(cast.vera, "running"), (cast.sam, "running"), (cast.ed, "stopped")]:
        visit(user, name).post(action="stop", index=0, _selected_action=work.pk)
        work.refresh_from_db()
        assert work.status == status
