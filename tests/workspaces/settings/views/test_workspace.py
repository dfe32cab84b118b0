from django.apps import apps

from tests.support.agent_server import AgentServer
from tests.support.commands import assay
from tests.support.shop import REGIONS
from tests.support.visitor import Visitor, refusal
from workspaces.accounts.access import LOCAL, role_in
from workspaces.accounts.members import add_staff
from workspaces.models import Role, Workspace
from workspaces.services import set_policy


def test_checks_are_saved_and_the_organization_can_lock_them_on(cast, shop, push_shop):
    push_shop(**REGIONS)
    page = Visitor(cast.olga, "ci_settings", "shop")
    assert "Required by your organization" not in page.get().text
    assert "Concurrency" in refusal(page.load()(action="save", concurrency=0))
    page.load()(action="save", ci=False, test_as=["sol"], concurrency=8, screen_run_limit=9)
    shop.refresh_from_db()
    assert (shop.ci, shop.test_as, shop.concurrency, shop.screen_run_limit) == (
        False,
        ["sol"],
        8,
        9,
    )
    set_policy(shop.organization, require_ci=True, by=LOCAL)
    assert "Required by your organization" in page.get().text
    page.load()(action="save", ci=False)
    assert Workspace.objects.get().ci


def test_the_webhook_is_told_of_a_gate_and_its_address_stays_secret(cast):
    page = Visitor(cast.olga, "ci_settings", "shop")
    with AgentServer(lambda body: {}) as receiver:
        url = f"{receiver.url}/T0KEN"
        assert "Signing secret" in refusal(page.post(action="webhook", url=url))
        page.post(action="webhook", url=url, secret="s3cret")
        assay("save", "shop")
        shown = page.get().text
        page.post(action="remove_webhook")
        assay("save", "shop")
    assert [message["version"] for message in receiver.requests] == [1]
    shown += Visitor(cast.olga, "audit_log", "shop").get().text
    assert "Sent" in shown
    assert "T0KEN" not in shown
    assert "s3cret" not in shown


def test_roles_are_given_to_staff_and_logged(cast, shop):
    page = Visitor(cast.olga, "members", "shop")
    assert "not on the staff" in refusal(page.post(username="sam", role=1))
    page.post(username="vera", role=2)
    page.post(username="ed", role="")
    assert (role_in(shop, cast.vera), role_in(shop, cast.ed)) == (Role.EDITOR, None)
    found = Visitor(cast.olga, "audit_log", "shop").get(q="made vera e").context["page"]
    assert [(entry.actor, entry.summary) for entry in found] == [("olga", "Made vera editor")]
    assert page.post(username="olga", role="").url == "/admin/"


def test_deleting_takes_all_of_one_workspace_and_keeps_the_log(cast, shop, push_shop):
    def rows():
        models = [m for m in apps.get_models() if m._meta.app_label in ("evals", "workspaces")]
        return {m.__name__: m.objects.count() for m in models if m.__name__ != "AuditEntry"}

    add_staff(shop.organization, "ed", admin=True, by=LOCAL)
    assay("run", "shop")
    before = rows()
    doomed = push_shop(workspace="doomed", environments={"production": {}}, **REGIONS)
    assay("save", "doomed")
    assert assay("deploy", "doomed", 1, "production").status == 0
    page = Visitor(cast.ed, "workspace_settings", "doomed")
    assert "Type the workspace's name" in refusal(page.post(action="delete", name="shop"))
    doomed.runs.update(status="running")
    assert "still going" in refusal(page.post(action="delete", name="doomed"))
    doomed.runs.update(status="finished")
    assert page.post(action="delete", name="doomed").url == "/admin/"
    assert rows() == before
    assert shop.organization.audit_log.first().summary == "Deleted the workspace 'doomed'"
    own = Visitor(cast.olga, "workspace_settings", "shop")
    assert "Delete workspace" not in own.get().text
    assert own.post(action="delete", name="shop").status_code == 403
