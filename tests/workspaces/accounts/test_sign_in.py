from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.contrib.auth import get_user
from django.utils import timezone

from assay.core.errors import InvalidInput
from workspaces.accounts.access import visible_workspaces

LOGIN, PASSWORD = "/admin/login/", "correct horse battery"
PROXY = "192.0.2.7"  # Only ever a value in a test client's request.


@pytest.fixture
def olga(django_user_model):
    return django_user_model.objects.create_user("olga", password=PASSWORD, is_staff=True)


@pytest.fixture
def behind_a_proxy(settings):
    settings.ASSAY_PROXY_USER_HEADER = "X-Forwarded-User"
    settings.ASSAY_TRUSTED_PROXIES = ["192.0.2.0/28"]


def sign_in(client, password, **request):
    return client.post(LOGIN, {"username": "olga", "password": password}, **request).status_code


def visitor(client, name=None, address=PROXY):
    client.get(LOGIN, headers={"X-Forwarded-User": name} if name else {}, REMOTE_ADDR=address)
    return get_user(client).username


def test_five_wrong_passwords_lock_out_the_right_one_for_a_while(client, olga):
    tries = [sign_in(client, "wrong", HTTP_X_FORWARDED_FOR=f"198.51.100.{n}") for n in range(5)]
    assert (tries, sign_in(client, PASSWORD)) == ([200] * 4 + [429], 429)
    AccessAttempt.objects.update(attempt_time=timezone.now() - timedelta(minutes=16))
    assert sign_in(client, PASSWORD) == 302


def test_behind_a_proxy_the_lock_holds_only_the_address_that_it_saw(client, olga, behind_a_proxy):
    def forwarded(addresses):
        return {"REMOTE_ADDR": PROXY, "HTTP_X_FORWARDED_FOR": addresses}

    for n in range(5):
        sign_in(client, "wrong", **forwarded(f"203.0.113.{n}, 198.51.100.1:400{n}"))
    assert sign_in(client, PASSWORD, **forwarded("198.51.100.1")) == 429
    assert sign_in(client, PASSWORD, **forwarded("198.51.100.2")) == 302


def test_the_header_means_nothing_by_default(client, olga, settings):
    settings.ASSAY_TRUSTED_PROXIES = [PROXY]
    client.get(LOGIN, HTTP_REMOTE_USER="olga", REMOTE_USER="olga", REMOTE_ADDR=PROXY)
    assert not get_user(client).username
    assert not visitor(client, "olga")


def test_the_header_counts_only_from_the_proxy_and_while_it_is_sent(client, olga, behind_a_proxy):
    assert not visitor(client, "olga", address="192.0.2.99")
    assert visitor(client, "olga") == "olga"
    assert visitor(client, "ed") == "ed"
    assert not visitor(client)
    assert not visitor(client, "(command line)")
    olga.is_active = False
    olga.save()
    assert not visitor(client, "olga")


def test_a_new_account_from_the_proxy_sees_nothing(client, shop, behind_a_proxy):
    visitor(client, "new@example.com")
    user = get_user(client)
    assert (user.is_staff, user.is_superuser, user.has_usable_password()) == (True, False, False)
    assert not visible_workspaces(user)


@pytest.mark.parametrize("proxies", [[], ["proxy.example.com"]])
def test_a_header_without_a_proxys_address_stops_the_server(proxies, client, settings):
    settings.ASSAY_PROXY_USER_HEADER, settings.ASSAY_TRUSTED_PROXIES = "X-User", proxies
    with pytest.raises(InvalidInput, match="ASSAY_TRUSTED_PROXIES"):
        client.get(LOGIN)
