import pytest

from assay.core.errors import Unavailable
from assay.ops import key_rotation
from evals.runs.leases import report_alive
from tests.evals.gate.steps import live, refusal
from tests.support.commands import assay
from workspaces.settings.store import read_settings


@pytest.fixture
def home(settings, tmp_path):
    settings.ASSAY_HOME = tmp_path
    settings.SECRET_KEY, settings.ASSAY_PREVIOUS_SECRET_KEY = settings.SECRET_KEY, ""
    (tmp_path / "secret_key").write_text(settings.SECRET_KEY)
    return tmp_path


def test_secrets_open_under_the_new_key_alone_even_after_a_cut(
    home, push_shop, settings, monkeypatch
):
    old, webhook = settings.SECRET_KEY, {"url": "http://127.0.0.1:1/", "secret": "s"}
    shop = push_shop(environments={"production": {"warehouse": "sqlite:///shop.sqlite"}})
    assert assay("save", "shop").status == assay("deploy", "shop", 1, "production").status == 0
    before = read_settings(shop := push_shop(webhook=webhook))
    with monkeypatch.context() as patched:
        patched.setattr(key_rotation, "encrypt", None)
        assert assay("rotate_key").status == 3
    assert read_settings(shop) == before
    assert assay("rotate_key", "--json").json == {"secrets": 2}

    assert [path.name for path in home.glob("secret_key*")] == ["secret_key"]
    settings.SECRET_KEY, settings.ASSAY_PREVIOUS_SECRET_KEY = (home / "secret_key").read_text(), ""
    shop.refresh_from_db()
    assert read_settings(shop) == before
    push_shop(webhook=None)  # Not taken for the undoing of someone's edit.
    assert assay("deploy", "shop", 1, "production").status == 0
    assert live() == {"production": 1}
    settings.SECRET_KEY = old
    with pytest.raises(Unavailable, match="another key"):
        read_settings(shop)


def test_a_cut_before_the_new_key_was_written_still_ends_with_one(home, db, settings):
    old = settings.ASSAY_PREVIOUS_SECRET_KEY = settings.SECRET_KEY
    (home / "secret_key.previous").write_text(old)
    assert refusal("backup", home / "assay.gz") == (1, "refused")
    assert assay("rotate_key").status == 0
    assert (home / "secret_key").read_text() != old


def test_it_waits_for_workers_and_for_a_key_from_the_environment(home, db, settings, monkeypatch):
    monkeypatch.setenv("ASSAY_SECRET_KEY", "given")
    assert refusal("rotate_key") == (2, "invalid_input")
    settings.ASSAY_PREVIOUS_SECRET_KEY = settings.SECRET_KEY
    assert refusal("rotate_key") == (2, "invalid_input")
    report_alive("worker")
    assert refusal("rotate_key") == (1, "refused")
