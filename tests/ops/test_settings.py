import runpy

import pytest
from django.core.exceptions import ImproperlyConfigured

import assay.settings
from assay.ops.server import Site
from tests.support import commands


def read_settings():
    return runpy.run_path(assay.settings.__file__)


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("DATABASE_URL", "db.example.com/assay"),
        ("DATABASE_URL", "mysql://db.example.com/assay"),
        ("ASSAY_WORKERS", "0"),
        ("ASSAY_API_REQUESTS_PER_MINUTE", "6,000"),
        ("ASSAY_PUBLIC_URL", "https://example.com/assay"),
    ],
)
def test_a_bad_value_is_refused_by_its_variable(variable, value, monkeypatch):
    monkeypatch.setenv(variable, value)
    with pytest.raises(ImproperlyConfigured, match=variable):
        read_settings()


def test_allowed_hosts_are_added_to_loopback(monkeypatch):
    monkeypatch.setenv("ASSAY_ALLOWED_HOSTS", "a.example, b.example")
    assert {"127.0.0.1", "a.example", "b.example"} <= set(read_settings()["ALLOWED_HOSTS"])


def test_the_link_to_the_first_account_is_at_the_public_address(db, settings, monkeypatch):
    settings.ASSAY_PUBLIC_URL, settings.ALLOWED_HOSTS = "https://assay.example", []
    monkeypatch.setattr(Site, "serve", lambda site, with_worker: site._server.close())
    printed = commands.assay("serve", "--port", 0, "--json").json
    assert printed["setup_url"].startswith("https://assay.example/admin/setup/?key=")
