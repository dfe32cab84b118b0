from urllib.parse import urlsplit

import pytest
from django.apps import apps

from tests.support.agent_server import AgentServer
from tests.support.commands import assay
from tests.support.model_server import Fault, ModelServer
from tests.support.scripts import http_agent, on_model, reasons, run_shop, verdict
from tests.support.services import postgres_database
from tests.support.shop import ORDERS, SHOP, write_workspace_file

SECRET = "hunter2-of-great-length"
HEADERS = {"Authorization": "Bearer ${THE_SECRET}"}


@pytest.fixture(autouse=True)
def _secret_in_the_environment(monkeypatch):
    monkeypatch.setenv("THE_SECRET", SECRET)


@pytest.fixture
def all_that_is_shown(db, tmp_path, caplog):
    """Runs the shop, and gives every output, file, log line and stored row as text."""

    def shown():
        files = [tmp_path / name for name in ("junit.xml", "pulled.yaml", "cases.csv")]
        commands = [
            run_shop("--junit", files[0]),
            assay("pull", "shop", files[1]),
            assay("export_cases", "shop", files[2]),
            assay("runs", "shop", "--json"),
        ]
        rows = [list(model._base_manager.values()) for model in apps.get_models()]
        return repr([commands, [file.read_text() for file in files], rows, caplog.text])

    return shown


def test_a_key_that_a_provider_repeats_is_shown_and_stored_nowhere(push_shop, all_that_is_shown):
    refusal = Fault(401, body={"error": {"message": f"Bad key {SECRET}"}})
    with ModelServer([refusal]) as model:
        push_shop(
            **on_model(model, api_key="${THE_SECRET}"),
            webhook={"url": f"{model.origin}/${{THE_SECRET}}", "secret": "${THE_SECRET}"},
        )
        shown = all_that_is_shown()
    assert model.headers[0]["Authorization"] == f"Bearer {SECRET}"
    assert "Bad key" in shown
    assert SECRET not in shown


def test_a_header_that_an_agent_repeats_is_shown_and_stored_nowhere(push_shop, all_that_is_shown):
    with AgentServer([{"sql": f"SELECT '{SECRET}'", "text": SECRET, "steps": [SECRET]}]) as agent:
        push_shop(agent=http_agent(agent, headers=HEADERS))
        assert SECRET not in all_that_is_shown()
    assert agent.headers[0]["Authorization"] == f"Bearer {SECRET}"


def test_a_warehouse_password_is_hidden_kept_and_not_moved(push_shop, all_that_is_shown, tmp_path):
    with postgres_database(SHOP) as url:
        parts = urlsplit(url)
        if parts.password:
            pytest.skip("the test server must take any password")
        push_shop(warehouse=url.replace("@", ":${THE_SECRET}@"))
        assert SECRET not in all_that_is_shown()
        pulled = tmp_path / "pulled.yaml"
        assert assay("push", pulled, "--json").json["changes"] == []
        pulled.write_text(pulled.read_text().replace(parts.path, "/another"))
        moved = assay("push", pulled)
    assert (moved.status, "enter its password again" in moved.err) == (2, True)
    assert reasons(run_shop()) == ["warehouse_unavailable"] * 2
    assert SECRET not in all_that_is_shown()


def test_a_pulled_file_keeps_the_key_and_the_headers(push_shop, tmp_path):
    with ModelServer([verdict(True)]) as model, AgentServer([{"sql": ORDERS["sql"]}]) as agent:
        keys = {"agent": http_agent(agent, headers=HEADERS), "cases": [ORDERS]}
        push_shop(**on_model(model, api_key=SECRET), **keys)
        assay("pull", "shop", tmp_path / "pulled.yaml")
        assert assay("push", tmp_path / "pulled.yaml", "--json").json["changes"] == []
        assert run_shop().status == 0
    assert {seen["Authorization"] for seen in model.headers + agent.headers} == {f"Bearer {SECRET}"}


@pytest.mark.parametrize("command", ["push", "run"])
def test_a_key_never_follows_a_provider_to_another_address(command, push_shop, tmp_path):
    with ModelServer([verdict(True)]) as old, ModelServer([verdict(True)]) as new:
        push_shop(**on_model(old, api_key=SECRET))
        ran = assay(command, write_workspace_file(tmp_path, **on_model(new)))
    assert (ran.status, new.requests) == (2, [])


def test_the_environments_key_never_goes_to_a_files_provider(push_shop, settings, monkeypatch):
    settings.OPENAI_API_KEY = SECRET
    monkeypatch.setenv("OPENAI_API_KEY", SECRET)
    with ModelServer([verdict(True)]) as model:
        push_shop(**on_model(model), cases=[ORDERS])
        assert reasons(run_shop()) == ["rubric_met"]
    assert SECRET not in str(model.headers[0])


def test_headers_never_follow_an_agent_to_another_address(push_shop, tmp_path):
    with AgentServer([{}]) as old, AgentServer([{}]) as new:
        push_shop(agent=http_agent(old, headers=HEADERS))
        file = write_workspace_file(tmp_path, agent={"url": new.url})
        assay("run", file)
        assert "gets no headers" in assay("push", file).err
        run_shop()
    assert [seen["Authorization"] for seen in new.headers] == [None] * 4


@pytest.mark.parametrize(
    "keys",
    [
        {"warehouse": "postgres ql://me:${THE_SECRET}@127.0.0.1/x"},
        {"warehouse": "${THE_SECRET}"},
        {"agent": {"kind": "http", "url": "http://me:${THE_SECRET}@127.0.0.1:9"}},
        {"agent": {"kind": "http", "url": "http://127.0.0.1:9?token=${THE_SECRET}"}},
        {"agent": {"kind": "http", "url": "http://me:${THE_SECRET}/x@127.0.0.1:9"}},
        {"agent": {"kind": "http", "url": "http://127.0.0.1:9", "headers": {"A": SECRET + "\nB"}}},
        {"providers": {"default": {"api_key": [SECRET]}}},
    ],
)
def test_an_error_about_a_secret_does_not_repeat_it(keys, db, tmp_path):
    ran = assay("push", write_workspace_file(tmp_path, **keys), "--json")
    assert ran.status == 2
    assert SECRET not in repr(ran)


def test_secrets_cannot_be_read_with_another_key(shop, settings):
    settings.SECRET_KEY = "another"
    ran = run_shop()
    assert (ran.status, ran.json["error"]["code"]) == (3, "wrong_secret_key")
