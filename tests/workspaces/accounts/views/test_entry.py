import time

import pytest
from django.contrib.auth.models import User
from django.test import Client

from assay.core.errors import Refused
from tests.support.visitor import Visitor
from workspaces.accounts import passwords
from workspaces.accounts.passwords import make_first_account, setup_key
from workspaces.views import Home

GOOD = "correct horse battery"
ACCOUNT = {"username": "ada", "password": GOOD, "again": GOOD}
pytestmark = pytest.mark.django_db


def test_a_new_install_says_how_to_get_in_and_does_not_give_the_key_away(client):
    page = client.get("/", follow=True).text
    assert "no administrator yet" in page
    assert "key=" not in page


def test_the_printed_link_makes_one_superuser_who_is_then_logged_in(client):
    link = f"/admin/setup/?key={setup_key()}"
    assert "Name your first workspace" in client.post(link, ACCOUNT, follow=True).text
    assert Client().post(link, ACCOUNT | {"username": "eve"}).url == "/admin/login/"
    with pytest.raises(Refused):
        make_first_account("eve", GOOD, key=setup_key())
    assert list(User.objects.values_list("username", "is_superuser")) == [("ada", True)]
    assert "no administrator yet" not in Client().get("/admin/login/").text


def test_a_missing_wrong_or_old_key_makes_no_account(client, monkeypatch):
    with monkeypatch.context() as earlier:
        then = time.time() - passwords.SETUP_KEY_SECONDS - 5
        earlier.setattr(time, "time", lambda: then)
        old = setup_key()
    for key in ("", "setup:1:2", old):
        assert client.post(f"/admin/setup/?key={key}", ACCOUNT).url == "/admin/login/"
    assert not User.objects.exists()


@pytest.mark.parametrize(
    ("given", "cause"),
    [({"again": "other"}, "differ"), ({"password": "abc", "again": "abc"}, "too short")],
)
def test_a_bad_first_password_leaves_no_account(client, given, cause):
    assert cause in client.post(f"/admin/setup/?key={setup_key()}", ACCOUNT | given).text
    assert not User.objects.exists()


def test_logging_in_leads_on_and_repeated_failures_lock_the_account_out(client):
    make_first_account("ada", GOOD, key=setup_key())
    assert (
        client.post("/admin/login/", ACCOUNT | {"next": "/admin/tokens/"}).url == "/admin/tokens/"
    )
    assert client.post("/admin/logout/").url == "/admin/login/"
    tries = [client.post("/admin/login/", ACCOUNT | {"password": "wrong"}) for _ in range(5)]
    assert "do not match" in tries[0].text
    locked = client.post("/admin/login/", ACCOUNT)
    assert locked.status_code == 429
    assert "Wait 15 minutes" in locked.text


def test_changing_a_password_needs_the_old_one_and_ends_other_sessions():
    ada = make_first_account("ada", GOOD, key=setup_key())
    here, there = Visitor(ada, "password_change"), Visitor(ada, "index")
    new = {"new_password1": "another long one", "new_password2": "another long one"}
    assert "entered incorrectly" in here.post(old_password="wrong", **new).text
    assert here.post(old_password=GOOD, **new).status_code == 302
    assert (here.get().status_code, there.get().status_code) == (200, 302)


def test_each_error_has_a_page_that_says_what_happened(cast, monkeypatch):
    client = Client(raise_request_exception=False)
    client.force_login(cast.vera)
    monkeypatch.setattr(Home, "page", lambda self: 1 / 0)
    for path, status, words in [
        ("/admin/tokens/?q=%00", 400, "not understood"),
        ("/admin/w/shop/settings/audit-log/", 403, "Your role in this workspace"),
        ("/admin/w/nowhere/", 404, "no such page"),
        ("/admin/", 500, "met a fault"),
    ]:
        response = client.get(path)
        assert (response.status_code, words in response.text) == (status, True)
    assert "ASSAY_ALLOWED_HOSTS" in client.get("/admin/", headers={"Host": "unlisted"}).text
