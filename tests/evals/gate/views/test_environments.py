import pytest

from tests.support.shop import ORDERS, REGIONS, WRONG_REVENUE, make_shop, recorded
from workspaces.models import Organization
from workspaces.settings.store import read_settings

STAGING = {"environments": {"staging": {}}}
DEPLOY = "environment/staging/deploy/?number="


@pytest.fixture
def live(shop):
    return lambda name="staging": str(shop.environments.get(name=name).live)


def test_a_failed_deployment_leaves_the_previous_version(push_shop, olga, save, worked, live):
    push_shop(**STAGING)
    save()
    worked(olga.post, DEPLOY + "1")
    push_shop(**STAGING, agent=recorded(ORDERS, WRONG_REVENUE))
    save()
    worked(olga.post, DEPLOY + "2")
    page = olga.get("environments/").text
    assert live() == "v1"
    assert "v2 did not go live" in page
    assert "What is our revenue?" in page
    assert "v2 failed its tests in staging" in olga.get(DEPLOY + "2").text


def test_a_roll_back_is_one_step_with_no_new_run(push_shop, olga, save, worked, live):
    shop = push_shop(**STAGING)
    for number in "12":
        save()
        worked(olga.post, DEPLOY + number)
    assert "Roll back to v1" in olga.get("environments/").text
    olga.post("environments/", action="rollback", environment="staging", number=1)
    assert (live(), shop.runs.count()) == ("v1", 2)
    assert "Rolled back" in olga.get("environments/").text


def test_a_stopped_deployment_is_run_again(push_shop, olga, save, worked, live):
    push_shop(**STAGING)
    save()
    olga.post(DEPLOY + "1")
    assert "every 1s" in olga.get("environments/").text
    olga.post("environments/", action="stop", environment="staging", number=1)
    assert "Run the errored cases again" in olga.get("environments/").text
    worked(olga.post, "environments/", action="recheck", environment="staging", number=1)
    assert live() == "v1"


def test_each_row_security_change_needs_its_own_approval(push_shop, olga, save, worked, live):
    rules = [{"table": t, "filter": "region =\n{{user.region}}"} for t in ("orders", "customers")]
    for number, row_security in enumerate([[], rules], 1):
        push_shop(**STAGING, users=REGIONS["users"], row_security=row_security)
        save()
        worked(olga.post, f"{DEPLOY}{number}")
    detour = olga.post("environments/", action="rollback", environment="staging", number=1)
    assert detour.url.endswith(DEPLOY + "1")
    approvals = list(olga.get(DEPLOY + "1").context["approvals"])
    assert "needs your approval" in olga.post(DEPLOY + "1", approved=approvals[:1]).text
    assert live() == "v2"
    worked(olga.post, DEPLOY + "1", approved=approvals)
    assert live() == "v1"
    assert "Approved: removed the row-security rule" in olga.get("environments/").text


def test_a_first_environment_takes_nothing_offline(push_shop, olga, save, live):
    shop = push_shop(**REGIONS)
    save()
    olga.post("environment/production/deploy/?number=1")
    olga.submit(olga.get("environments/new/"), name="staging", test_as=["sol", "nora"])
    environments = read_settings(shop).environments
    assert (environments["staging"].test_as, live("production")) == (("sol", "nora"), "v1")
    assert "would take offline" in olga.post("environment/production/", action="remove").text
    olga.post("environment/production/", action="remove", serving=1)
    assert list(read_settings(shop).environments) == ["staging"]


def test_a_password_is_kept_for_its_address_and_never_shown(shop, olga):
    url = "postgresql://reader:hunter2@127.0.0.1:55432/shop"
    refused = olga.submit(olga.get("environments/new/"), name="bad/name", warehouse=url)
    assert "a name has up to" in refused.text
    olga.submit(refused, name="staging", warehouse=url)
    page = olga.get("environment/staging/")
    assert "hunter2" not in refused.text + page.text + olga.get("environments/").text
    moved = olga.submit(page, warehouse=url.replace("hunter2", "***") + "2")
    assert "enter its password again" in moved.text
    olga.submit(page, require_tests=False)
    stored = read_settings(shop).environments["staging"]
    assert (stored.warehouse.url, stored.require_tests) == (url, False)
    stale = olga.submit(page).text
    assert "Someone changed" in stale
    assert "Load what is stored now" in stale


def test_a_connection_is_tried_before_it_is_saved(olga, settings, tmp_path):
    def tried(warehouse):
        return olga.post("environments/new/", action="try", warehouse=warehouse).text

    own = make_shop(tmp_path / "own.sqlite", "CREATE TABLE one (id INTEGER)")
    assert "has 2 tables" in tried("")
    assert "ASSAY_WAREHOUSE_DIRS" in tried(f"sqlite:///{own}")
    settings.ASSAY_WAREHOUSE_DIRS = [tmp_path]
    assert "has 1 table." in tried(f"sqlite:///{own}")


def test_an_organization_locks_require_tests(push_shop, olga):
    shop = push_shop(**STAGING)
    Organization.objects.update(require_ci=True)
    page = olga.get("environment/staging/")
    assert "Required by your organization" in page.text
    olga.submit(page, require_tests=False)
    assert read_settings(shop).environments["staging"].require_tests
