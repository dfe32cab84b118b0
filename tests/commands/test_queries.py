import json

import duckdb
import pytest
from django.conf import settings

from tests.support.commands import assay
from tests.support.shop import make_shop, write_workspace_file


def test_a_query_gives_values_that_json_keeps_exactly(push_shop, tmp_path):
    duckdb.connect(tmp_path / "shop.duckdb").close()
    push_shop(warehouse="duckdb:///shop.duckdb", cases=[])
    sql = "SELECT DATE '2025-01-02' d, 1.50 x, 9007199254740993 big, 7 n, NULL z, 'inf'::DOUBLE i"
    ran = assay("query", "shop", sql, "--json")
    assert ran.json["columns"] == ["d", "x", "big", "n", "z", "i"]
    assert ran.json["rows"][0][:5] == ["2025-01-02", "1.50", "9007199254740993", 7, None]
    assert isinstance(ran.json["rows"][0][5], str)


@pytest.mark.parametrize(
    ("arguments", "status", "code"),
    [
        (["shop", "DELETE FROM orders"], 1, "query_refused"),
        (["shop", "SELECT * FROM customers"], 1, "query_refused"),
        (["shop", "SELECT 1", "--as", "nobody"], 2, "not_found"),
        (["absent", "SELECT 1"], 2, "not_found"),
        (["shop"], 2, "usage"),
    ],
)
def test_a_query_that_cannot_run_says_why(arguments, status, code, push_shop):
    push_shop(hidden_tables=["customers"])
    ran = assay("query", *arguments, "--json")
    assert (ran.status, ran.json["error"]["code"]) == (status, code)


def test_a_query_may_start_with_a_comment_and_its_text_stays_text(shop):
    ran = assay("query", "shop", "-- a note\nSELECT '[red]x' || char(27) AS \"[b]\"")
    assert (ran.status, "[red]x\ufffd" in ran.out, "[b]" in ran.out) == (0, True, True)


def test_the_catalog_is_what_the_agent_sees(push_shop):
    keys = {"descriptions": {"ORDERS.status": "Its state."}, "scan_values": ["orders.status"]}
    push_shop(hidden_tables=["customers"], **keys)
    [orders] = assay("catalog", "shop", "--json").json["tables"]
    columns = {column["name"]: column for column in orders["columns"]}
    assert (columns["id"]["key"], columns["region"]["values"]) == ("primary key", [])
    assert columns["status"]["values"] == ["open", "paid", "refunded"]
    assert "Its state." in assay("catalog", "shop").out


def test_assays_own_database_is_no_warehouse(db, tmp_path):
    url = f"sqlite:///{settings.DATABASES['default']['NAME']}"
    assert assay("push", write_workspace_file(tmp_path, warehouse=url)).status == 2
    assert assay("compare", "--warehouse", url, "SELECT 1", "SELECT 1").status == 2


@pytest.mark.parametrize(
    ("reference", "answer", "status", "match"),
    [
        ("SELECT 5", "SELECT COUNT(*) FROM orders", 0, True),
        ("SELECT 5", "SELECT 6", 1, False),
        ("SELECT 5", "", 1, False),
        ("SELECT nope", "SELECT 5", 3, None),
    ],
)
def test_compare_exits_by_its_verdict(reference, answer, status, match, tmp_path):
    url = f"sqlite:///{make_shop(tmp_path / 'shop.sqlite')}"
    ran = assay("compare", "--warehouse", url, reference, answer, "--json")
    assert (ran.status, ran.json["match"], ran.json["counterexample"]) == (status, match, None)


def test_pairs_exit_0_once_all_are_compared_and_a_bad_line_is_named(tmp_path):
    make_shop(tmp_path / "shop.sqlite")
    pair = {"id": 1, "warehouse": "shop", "reference_sql": "SELECT x", "answer_sql": "SELECT 1"}
    command = ["compare", "--pairs", tmp_path / "pairs.jsonl", "--warehouses", tmp_path, "--json"]
    (tmp_path / "pairs.jsonl").write_text(f"{json.dumps(pair)}\n")
    ran = assay(*command)
    assert (ran.status, ran.json[0]["match"]) == (0, None)
    (tmp_path / "pairs.jsonl").write_text(f"{json.dumps(pair)}\n{{")
    ran = assay(*command)
    assert (ran.status, "line 2" in ran.err) == (2, True)


@pytest.mark.parametrize(
    ("question", "answer", "status", "outcome", "forms"),
    [
        ("What share is it?", "SELECT '25%'", 0, "passed", ["percent", "formatted_number"]),
        ("What fraction is it?", "SELECT '25%'", 1, "failed", []),
        ("What share is it?", "SELECT 0.25 UNION ALL SELECT 0.25", 3, "needs_review", []),
    ],
)
def test_compare_names_the_outcome_and_the_forms(
    question, answer, status, outcome, forms, tmp_path
):
    url = f"sqlite:///{make_shop(tmp_path / 'shop.sqlite')}"
    reference = "SELECT 0.25 AS share"
    ran = assay("compare", "--warehouse", url, reference, answer, "--question", question, "--json")
    assert (ran.status, ran.json["outcome"], ran.json["forms"]) == (status, outcome, forms)
    pair = {"warehouse": "shop", "question": question, "reference_sql": reference}
    (tmp_path / "pairs.jsonl").write_text(json.dumps(pair | {"answer_sql": answer}))
    listed = assay(
        "compare", "--pairs", tmp_path / "pairs.jsonl", "--warehouses", tmp_path, "--json"
    )
    assert listed.json == [ran.json]
