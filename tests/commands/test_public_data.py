"""The public suites and pairs, through the commands."""

import csv
import json
from collections import Counter
from contextlib import nullcontext

import pytest

from tests.support.commands import assay
from tests.support.services import postgres_database, public_data
from tests.support.shop import recorded, write_workspace_file


def warehouse_url(suite, name):
    if suite == "defog_postgres":
        script = public_data("warehouses", "postgres", f"{name}.sql").read_text("utf-8")
        return postgres_database(script)
    return nullcontext(f"sqlite:///{public_data('warehouses', f'{name}.sqlite')}")


@pytest.mark.parametrize("suite", ["spider_dev", "defog_sqlite", "defog_postgres"])
def test_every_reference_passes_as_its_own_answer_or_is_empty(suite, db, tmp_path):
    path = public_data("suites", f"{suite}.csv")
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    reasons = Counter()
    for name in {row["database"] for row in rows}:
        agent = recorded(*(row for row in rows if row["database"] == name))
        with warehouse_url(suite, name) as url:
            keys = {"workspace": name, "warehouse": url, "agent": agent, "cases": []}
            assert assay("push", write_workspace_file(tmp_path, **keys)).status == 0
            imported = assay("import_cases", name, path, "--where", f"database={name}")
            assert imported.status == 0, imported.err
            reasons.update(r["reason"] for r in assay("run", name, "--json").json["results"])
    print(suite, reasons)
    assert reasons["match"] + reasons["empty_reference"] == len(rows), reasons


def test_no_different_pair_matches_and_every_equivalent_one_does():
    path = public_data("pairs", "pairs.jsonl")
    ran = assay("compare", "--pairs", path, "--warehouses", public_data("warehouses"), "--json")
    labels = {p["id"]: p["label"] for p in map(json.loads, path.read_text("utf-8").splitlines())}
    verdicts = Counter((labels[pair["id"]], pair["match"]) for pair in ran.json)
    print(verdicts)
    assert (ran.status, verdicts.total()) == (0, len(labels))
    assert set(verdicts) == {("equivalent", True), ("coincident", True), ("different", False)}
