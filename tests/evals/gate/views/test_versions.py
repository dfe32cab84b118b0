from evals.models import Deployment
from tests.support.shop import ORDERS, REVENUE, WRONG_REVENUE, recorded
from tests.workspaces.drafts.views.browsing import Person
from workspaces.drafts.services import read_draft
from workspaces.models import Organization

HTMX = {"headers": {"HX-Request": "true"}}


def test_a_version_is_checked_then_promoted(shop, ed, olga, save):
    dialog = ed.get("versions/save/", **HTMX).text
    assert dialog.startswith("<dialog")
    assert "Before this version ships" in dialog
    assert "Run checks &amp; save version" in dialog
    assert save(note="First").url.endswith("/versions/1/")
    assert "Promote" not in ed.get("versions/1/").text
    assert "Promote to production" in olga.get("versions/1/").text
    olga.post("environment/production/deploy/?number=1")
    assert "Live in production" in ed.get("versions/").text


def test_a_failed_version_says_why_and_cannot_be_promoted(push_shop, olga, save):
    shop = push_shop(agent=recorded(ORDERS, WRONG_REVENUE))
    save()
    page = olga.get("versions/1/").text
    assert "What is our revenue?" in page
    assert "Promote" not in page
    assert "failed its checks" in olga.post("environment/production/deploy/?number=1").text
    assert shop.environments.get().live is None


def test_stopped_checks_are_run_again_and_polled_only_while_they_run(shop, ed, worked):
    ed.post("versions/save/", seen=ed.get("versions/save/").context["preview"].seen)
    running = ed.get("versions/1/", **HTMX).text
    assert "every 1s" in running
    assert "No worker is running" in running
    ed.post("versions/1/", action="stop")
    assert "Run the errored cases again" in ed.get("versions/1/").text
    worked(ed.post, "versions/1/", action="recheck")
    assert shop.versions.get().checks == "passed"
    assert "every 1s" not in ed.get("versions/1/", **HTMX).text


def test_with_checks_off_saving_needs_the_acknowledgement(push_shop, ed, save):
    shop = push_shop(ci=False)
    refused = save(note="Keep me").text
    assert "Save version without CI" in refused
    assert "I understand this ships unverified" in refused
    assert "Keep me" in refused
    assert not shop.versions.exists()
    save(unverified="on")
    assert shop.versions.get().checks == "unverified"
    Organization.objects.update(require_ci=True)
    required = ed.get("versions/save/").text
    assert "Required by your organization" in required
    assert "without CI" not in required


def test_the_dialog_lists_what_was_eased_and_needs_cases(push_shop, ed, save):
    save()
    push_shop(cases=[ORDERS])
    assert "removed the case revenue" in ed.get("versions/save/").text
    push_shop(cases=[])
    dialog = ed.get("versions/save/", **HTMX).text
    assert "no cases to check" in dialog
    assert "button primary" not in dialog


def test_a_draft_that_changed_under_a_dialog_is_not_saved_or_replaced(push_shop, ed, save):
    save()
    seen = ed.get("versions/save/").context["preview"].seen
    shop = push_shop(prompt="Unseen")
    for path in ("versions/save/", "versions/1/restore/"):
        for data in ({"seen": seen}, {}):
            assert "The draft has changed" in ed.post(path, data).text
    assert (shop.versions.count(), read_draft(shop).prompt) == (1, "Unseen")


def test_any_two_contexts_are_compared_and_a_version_is_restored(push_shop, ed, save):
    def changes(query):
        return [str(each) for each in ed.get(f"versions/compare/?{query}").context["page"]]

    save()
    shop = push_shop(prompt="New")
    assert changes("") == ["added prompt"]
    assert changes("before=draft&after=1") == ["removed prompt"]
    save()
    assert list(map(str, ed.get("versions/2/").context["changes"])) == ["added prompt"]
    assert ed.get("versions/compare/?before=9").status_code == 404
    ed.post("versions/1/restore/", seen=ed.get("versions/1/restore/").context["seen"])
    assert (read_draft(shop).prompt, changes("before=1")) == ("", [])


def test_a_version_that_differs_only_in_order_can_be_restored(push_shop, ed, save):
    save()
    shop = push_shop(cases=[REVENUE, ORDERS])
    page = ed.get("versions/1/restore/")
    assert list(map(str, page.context["changes"])) == ["changed order of cases"]
    assert "Restore into the draft</button>" in page.text
    ed.post("versions/1/restore/", seen=page.context["seen"])
    assert list(read_draft(shop).cases) == ["orders", "revenue"]


def test_a_new_model_shows_as_a_change_in_the_draft(push_shop, ed, save):
    push_shop(ci=False, agent={"kind": "builtin"}, model="old")
    save(unverified="on")
    assert list(ed.get("versions/compare/").context["page"]) == []
    push_shop(ci=False, agent={"kind": "builtin"}, model="new")
    assert list(map(str, ed.get("versions/compare/").context["page"])) == ["changed models"]


def test_the_lists_take_the_same_queries_for_1_and_50(shop, olga, save):
    save()
    olga.post("environment/production/deploy/?number=1")
    paths = ["versions/", "environments/"]
    few = list(map(olga.queries, paths))
    version, deployment = shop.versions.get(), Deployment.objects.get()
    for number in range(2, 51):
        version.pk, version.number = None, number
        version.save()
        deployment.pk, deployment.version = None, version
        deployment.save()
    assert list(map(olga.queries, paths)) == few


def test_each_role_is_allowed_only_its_own(cast, ed, save):
    save()
    vera, sam = Person(cast.vera), Person(cast.sam)
    for_all = ["versions/", "versions/1/", "versions/compare/", "environments/"]
    for_editors = ["versions/save/", "versions/1/restore/"]
    for_admins = ["environments/new/", "environment/production/deploy/?number=1"]
    for path in for_all:
        assert "#dialog-slot" not in vera.get(path).text
    for path in [*for_all, *for_editors, *for_admins]:
        assert (vera.post(path).status_code, sam.get(path).status_code) == (403, 404)
    assert {ed.post(path).status_code for path in [*for_admins, "environments/"]} == {403}
