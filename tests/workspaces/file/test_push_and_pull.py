import json
import shutil

import pytest
import yaml

from tests.support.commands import assay
from tests.support.scripts import reasons
from tests.support.shop import ORDERS, REGIONS, REVENUE, WRONG_REVENUE, recorded
from tests.support.shop import write_workspace_file as write
from workspaces.models import Workspace

pytestmark = pytest.mark.django_db

EVERYTHING = {
    **REGIONS,
    "organization": "acme",
    "query_timeout": 7,
    "model": "some-model",
    "providers": {"default": {"base_url": "http://127.0.0.1:9/v1"}},
    "prices": {"some-model": {"input": 0.5, "output": 1.5}},
    "evaluator": {"kind": "model", "output": "score", "range": [0, 10], "threshold": 7},
    "ci": False,
    "concurrency": 5,
    "test_as": "nora",
    "prompt": "Two lines,\n  one ${INDENTED}.\n",
    "skills": {"revenue": "no", "007": "Größe: 1:30"},
    "descriptions": {"orders": "One row per order.", "orders.status": "paid or open"},
    "hidden_tables": ["customers"],
    "scan_values": ["orders.status"],
    "tenants": {"globex": {"id": 7, "code": "007"}},
    "environments": {"production": {"warehouse": "sqlite:///shop.sqlite", "test_as": "nora"}},
    "validators": {"short": {"blocking": True, "schema": {"maxLength": 99}}},
    "shortfalls": [{"question": "Hi", "text": "Go away.", "about": {"quality_reason": "Rude."}}],
    "cases": [
        {"question": "Hi", "kind": "text", "text": "Hello.", "about": {"graded_quality": "high"}},
        {**ORDERS, "golden": True, "tags": ["a"], "alternatives": ["SELECT 5"]},
        {"question": "Best?", "kind": "clarify"},
    ],
}


def pulled(folder, name="shop"):
    assert assay("pull", name, folder / "pulled.yaml").status == 0
    return yaml.safe_load((folder / "pulled.yaml").read_text())


def changes(ran):
    assert ran.status == 0, ran.err
    return {change["name"]: change["change"] for change in ran.json["changes"]}


def test_a_pulled_file_changes_nothing_and_makes_an_equal_workspace(tmp_path):
    assert assay("push", write(tmp_path, **EVERYTHING), "--json").json["created"]
    first = pulled(tmp_path)
    assert first.keys() >= EVERYTHING.keys()
    for key in ("prompt", "skills", "descriptions", "tenants", "users", "row_security", "ci"):
        assert first[key] == EVERYTHING[key]
    for key in ("validators", "shortfalls"):
        assert first[key] == EVERYTHING[key]
    assert first["cases"][0]["about"] == {"graded_quality": "high"}
    assert changes(assay("push", tmp_path / "pulled.yaml", "--json")) == {}
    assert changes(assay("push", tmp_path / "shop.yaml", "--json")) == {}

    (tmp_path / "copy.yaml").write_text(yaml.safe_dump({**first, "workspace": "copy"}))
    assert assay("push", tmp_path / "copy.yaml").status == 0
    assert pulled(tmp_path, "copy") == {**first, "workspace": "copy"}


def test_a_push_lists_what_changed(push_shop, tmp_path):
    push_shop(prompt="Old.", skills={"a": "A."})
    ran = assay("push", write(tmp_path, prompt="New.", skills={"b": "B."}), "--json")
    assert changes(ran) == {"prompt": "changed", "skill:a": "removed", "skill:b": "added"}


def test_missing_context_means_none_and_missing_settings_are_kept(push_shop, tmp_path):
    push_shop(**EVERYTHING)
    before = pulled(tmp_path)
    (tmp_path / "bare.yaml").write_text("workspace: shop\n")
    assert assay("push", tmp_path / "bare.yaml").status == 0
    context = ("prompt", "skills", "descriptions", "row_security", "cases")
    assert pulled(tmp_path) == {key: before[key] for key in before if key not in context}


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"promt": "x"}, "promt"),
        ({"agent": {"kind": "builtin", "modle": "x"}}, "modle"),
        ({"agent": {"kind": "builtin", "headers": {"A": "b"}}}, "headers"),
        ({"agent": {"kind": "http", "headers": {"A": "b"}}}, "url"),
        ({"agent": {"kind": "http", "url": "http://127.0.0.1:9", "headers": ["x"]}}, "headers"),
        ({"agent": {"kind": ["http"]}}, "agent.kind"),
        ({"agent": {"kind": "recorded"}}, "answers"),
        ({"agent": {"kind": "recorded", "answers": "absent.csv"}}, "absent.csv"),
        ({"evaluator": {"kind": "model", "treshold": 3}}, "treshold"),
        ({"evaluator": {"kind": "model", "output": "score"}}, "threshold"),
        ({"environments": {"production": {"url": "x"}}}, "url"),
        ({"row_security": [{"tabel": "orders", "filter": "1"}]}, "tabel"),
        ({"cases": [{**ORDERS, "goldn": True}]}, "goldn"),
        ({"cases": [ORDERS, {**REVENUE, "key": "orders"}]}, "the key 'orders'"),
        ({"cases": [{**ORDERS, "sql": "SELECT nope FROM orders"}]}, "nope"),
        ({"cases": [{**ORDERS, "sql": "DELETE FROM orders"}]}, "does not run"),
        ({"warehouse": None}, "no warehouse"),
        ({"warehouse": "oracle://127.0.0.1/x"}, "oracle"),
        ({"warehouse": "${ASSAY_NOT_SET}"}, "ASSAY_NOT_SET"),
        ({"hidden_tables": ["custmers"]}, "custmers"),
        ({"query_timeout": 0}, "query_timeout"),
        ({"users": {"nora": {"tenant": "nobody"}}}, "nobody"),
        ({"prompt": "a\0b"}, "NUL"),
        ({"workspace": "a/b"}, "workspace"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_by_name_and_makes_nothing(keys, named, tmp_path):
    ran = assay("push", write(tmp_path, **keys), "--json")
    assert (ran.status, Workspace.objects.count()) == (2, 0), ran.err
    assert named in ran.json["error"]["message"]


def test_a_warehouse_that_cannot_be_reached_is_no_verdict_and_is_not_created(tmp_path):
    assert assay("push", write(tmp_path, warehouse="sqlite:///absent.sqlite")).status == 3
    assert not (tmp_path / "absent.sqlite").exists()


def test_a_variable_is_read_once_and_pulled_as_its_name(push_shop, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_URL", f"sqlite:///{tmp_path}/shop.sqlite")
    push_shop(warehouse="${SHOP_URL}")
    monkeypatch.delenv("SHOP_URL")
    assert assay("run", "shop").status == 0
    assert pulled(tmp_path)["warehouse"] == "${SHOP_URL}"


def test_paths_are_relative_to_the_file(tmp_path):
    (folder := tmp_path / "a b").mkdir()
    (folder / "cases.csv").write_text("question,sql\nHow many?,SELECT COUNT(*) FROM orders\n")
    file = write(folder, cases="cases.csv", agent={"kind": "recorded", "answers": "cases.csv"})
    assert assay("push", file).status == 0
    assert reasons(assay("run", "shop", "--json")) == ["match"]
    assert pulled(folder)["warehouse"] == "sqlite:///shop.sqlite"


def test_a_file_is_tested_as_it_stands_and_leaves_the_draft_alone(shop, tmp_path):
    before = pulled(tmp_path)
    shutil.copy(tmp_path / "shop.sqlite", tmp_path / "other.sqlite")
    file = write(
        tmp_path,
        warehouse="sqlite:///other.sqlite",
        agent=recorded(ORDERS, WRONG_REVENUE),
        environments={"production": {"warehouse": "${ASSAY_NOT_SET}"}},
    )
    ran = assay("run", file, "--json")
    assert (ran.status, reasons(ran)) == (1, ["match", "different_values"])
    assert pulled(tmp_path) == before


def test_a_file_run_makes_the_workspace_and_can_then_be_pushed(tmp_path):
    assert assay("run", write(tmp_path, prompt="Hello.")).status == 0
    assert len(assay("runs", "shop", "--json").json) == 1
    assert set(changes(assay("push", tmp_path / "shop.yaml", "--json"))) == {
        "case:orders",
        "case:revenue",
    }


@pytest.mark.parametrize(
    ("keys", "flags"),
    [
        ({"cases": []}, []),
        ({"agent": {"kind": "builtin"}}, []),
        ({"warehouse": None}, []),
        ({}, ["--attempts", 0]),
        ({}, ["--as", "nobody"]),
        ({}, ["--case", "absent"]),
    ],
)
def test_a_file_run_that_cannot_start_makes_no_workspace(keys, flags, tmp_path):
    ran = assay("run", write(tmp_path, **keys), *flags)
    assert (ran.status, Workspace.objects.count()) == (2, 0)


def test_a_new_workspace_stores_its_evaluator_and_never_switches(push_shop, tmp_path, settings):
    push_shop()
    settings.ASSAY_MODEL, settings.OPENAI_BASE_URL = "some-model", "http://127.0.0.1:9/v1"
    push_shop()
    push_shop(workspace="later")
    assert pulled(tmp_path)["evaluator"] == {"kind": "execution"}
    assert pulled(tmp_path, "later")["evaluator"] == {"kind": "model"}


def test_a_workspace_file_may_be_json(tmp_path):
    (file := tmp_path / "shop.json").write_text(json.dumps({"workspace": "shop", "prompt": "😀"}))
    assert assay("push", file).status == assay("pull", "shop", file).status == 0
    assert json.loads(file.read_bytes())["prompt"] == "😀"


def test_a_pull_does_not_overwrite_another_kind_of_file(shop, tmp_path):
    assert assay("pull", "shop", tmp_path / "shop.sqlite").status == 2
    assert assay("run", "shop").status == 0
