from decimal import Decimal

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from tests.support.agent_server import AgentServer
from tests.support.commands import assay
from tests.support.model_server import Fault, ModelServer
from tests.support.scripts import on_model
from tests.support.shop import ORDERS, make_shop
from tests.support.visitor import Visitor, refusal
from workspaces.drafts.services import read_draft
from workspaces.settings.services import save_warehouse
from workspaces.settings.store import read_connections

SECRET = "hunter2-and-then-some"


@pytest.fixture
def stored(shop):
    return lambda: read_connections(type(shop).objects.get(pk=shop.pk))


def test_a_connection_is_tested_before_it_is_saved(cast, stored, tmp_path, settings):
    page, before = Visitor(cast.olga, "warehouse_settings", "shop"), stored()
    url = f"sqlite:///{make_shop(tmp_path / 'other.sqlite', 'CREATE TABLE parcels (id)')}"
    assert "ASSAY_WAREHOUSE_DIRS" in refusal(page.load()(action="test", url=url))
    settings.ASSAY_WAREHOUSE_DIRS = [tmp_path]
    assert "It has 1 table: parcels" in page.load()(action="test", url=url).text
    assert "other.sqlite.gone" in refusal(page.load()(action="test", url=f"{url}.gone"))
    assert stored() == before
    stale = page.load()
    page.load()(action="save", url=url, query_timeout=5)
    assert "Someone changed" in refusal(stale(action="save", query_timeout=9))
    assert (stored().warehouse.url, stored().query_timeout) == (url, 5)
    page.load()(action="save", url=f"{url}.gone")
    assert "Saved, but it cannot be used now" in page.get().text


def test_a_warehouses_password_is_never_shown_or_sent_elsewhere(cast, stored, shop, tmp_path):
    url = f"postgresql://ada:{SECRET}@/shop?host={tmp_path}"
    save_warehouse(shop, url, query_timeout=30, by=cast.olga)
    page = Visitor(cast.olga, "warehouse_settings", "shop")
    assert SECRET not in page.get().text
    assert SECRET not in page.load()(action="save", url=url, query_timeout="soon").text
    moved = f"postgresql://ada:***@/shop?host={tmp_path}/moved"
    for action in ("test", "save"):
        assert "enter its password again" in refusal(page.load()(action=action, url=moved))
    page.load()(action="save", query_timeout=7)
    assert (stored().warehouse.url, stored().query_timeout) == (url, 7)


def test_secret_headers_reach_their_own_address_and_no_page(cast, shop, stored):
    page = Visitor(cast.olga, "agent_settings", "shop")
    with AgentServer(lambda body: {"sql": ORDERS["sql"]}) as agent:
        send = page.load()
        refused = send(kind="http", url="nowhere", headers=f"X-Key: {SECRET}")
        assert "starts with http" in refusal(refused)
        send(kind="http", url=agent.url, headers=f"X-Key: {SECRET}")
        assert SECRET not in refused.text + page.get().text
        assert "Enter it again" in refusal(page.load()(url=f"{agent.url}/other"))
        page.load()(timeout=9)
        Visitor(cast.ed, "agent_settings", "shop").load()(url=f"{agent.url}/eds", headers="")
        assay("run", "shop")
    assert (read_draft(shop).agent.url, read_draft(shop).agent.timeout) == (agent.url, 9)
    assert {k.lower(): v for k, v in agent.headers[0].items()}["x-key"] == SECRET
    # A live version may still need them, so leaving the address and coming back keeps them.
    page.load()(kind="builtin")
    page.load()(kind="http", url=agent.url)
    assert stored().agent_headers == {agent.url: {"X-Key": SECRET}}
    stale = page.load()
    page.load()(headers="")
    assert "since you loaded it" in refusal(stale(headers="X-Key: another"))
    assert stored().agent_headers == {}


def test_an_editor_swaps_the_agent_and_uploads_answers(cast, shop):
    page = Visitor(cast.ed, "agent_settings", "shop")
    stale = page.load()
    assert "valid choice" in refusal(stale(kind="http"))
    page.load()(kind="builtin", model="small")
    assert (read_draft(shop).agent.model, read_draft(shop).answers) == ("small", [])
    assert "since you loaded it" in refusal(stale(kind="builtin", model="large"))
    assert "needs a file" in refusal(page.load()(kind="recorded"))
    bad = SimpleUploadedFile("answers.csv", b"colour\nred\n")
    assert "answers.csv" in refusal(page.load()(kind="recorded", answers=bad))
    good = SimpleUploadedFile("answers.csv", b"question,sql\nHow many orders?,SELECT 5\n")
    page.load()(kind="recorded", answers=good)
    assert [answer.sql for answer in read_draft(shop).answers] == ["SELECT 5"]


def test_a_provider_keeps_its_key_until_its_address_changes(cast, stored):
    page = Visitor(cast.olga, "model_settings", "shop")

    def edit(**changes):
        return page.load("provider_form", provider="default")(action="provider", **changes)

    with ModelServer(["ready", Fault(401)]) as server:
        add = page.load("provider_form")
        add(action="provider", kind="openai", base_url=server.url, api_key=SECRET)
        assert "is taken" in refusal(add(action="provider", kind="openai"))
        assert SECRET not in page.get(provider="default").text
        assert "enter its key again" in refusal(edit(base_url=f"{server.url}/other"))
        assert edit().status_code == 302
        page.post(action="price", name="scripted", input="10", output="50")
        tried = page.load("model_form")(action="try", model="scripted").text
        assert "“ready”" in tried
        assert "That cost $0.0020" in tried
        assert SECRET in str(server.headers[0])
        assert "401" in refusal(page.load("model_form")(action="try", model="scripted"))
    assert (stored().model, stored().prices["scripted"].output) == ("", Decimal(50))
    page.load("model_form")(action="model", model="scripted")
    edit(drop_key="on")
    assert (stored().model, stored().providers["default"].api_key) == ("scripted", "")
    page.post(action="remove_price", name="scripted")
    page.post(action="remove_provider", name="default")
    assert (stored().providers, stored().prices) == ({}, {})


def test_an_editor_changes_no_provider_and_an_admin_removes_none_that_is_live(cast, push_shop):
    with ModelServer([]) as server:
        push_shop(agent={"kind": "builtin"}, ci=False, **on_model(server))
    assay("save", "shop", "--unverified")
    assay("promote", "shop", 1)
    fields = {"name": "default", "kind": "openai", "input": 1, "output": 1}
    for action in ("provider", "remove_provider", "model", "price", "remove_price"):
        response = Visitor(cast.ed, "model_settings", "shop").post(action=action, **fields)
        assert response.status_code == 403
    removal = Visitor(cast.olga, "model_settings", "shop").post(action="remove_provider", **fields)
    assert "v1 is live in production" in refusal(removal)
