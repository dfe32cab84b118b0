import json

import pytest

from assay.sql.compare import Reference, compare_queries
from assay.sql.mutations import mutants, rewrites
from assay.sql.mutations.mutant import MOST_MUTANTS
from tests.sql.mutations.store import rule_cases

CASES = rule_cases(__file__, "mutants.toml")


@pytest.mark.parametrize(("engine", "case"), CASES)
def test_mistakes_are_named_and_run(store, engine, case):
    reader = store(engine)
    found = mutants(case["sql"], reader.catalog)
    named = [f"{mutant.clause}: {mutant.description}" for mutant in found]
    assert set(case.get("has", [])) <= set(named)
    assert not [name for name in named for words in case.get("lacks", []) if words in name]
    assert all(reader.query(mutant.sql).columns for mutant in found)


@pytest.mark.parametrize(("engine", "case"), CASES)
def test_rewrites_give_the_same_result(store, engine, case):
    reader = store(engine)
    found = rewrites(case["sql"], reader.catalog)
    reference = Reference(sql=case["sql"], ordered="ORDER BY" in case["sql"])
    assert found
    for sql in found:
        assert compare_queries(reader.query, engine, reference, sql).match, sql


@pytest.mark.parametrize("sql", ["", "SELECT FROM WHERE", "SELECT 1; SELECT 2", "(" * 500])
def test_what_does_not_parse_has_no_other_versions(store, sql):
    catalog = store("sqlite").catalog
    assert mutants(sql, catalog) == rewrites(sql, catalog) == []


def test_mutants_are_capped_repeatable_and_storable(store):
    sql = "SELECT id FROM orders WHERE " + " AND ".join(f"total <> {n}" for n in range(55))
    found = mutants(sql, store("sqlite").catalog)
    assert len({mutant.sql for mutant in found}) == MOST_MUTANTS
    assert found == mutants(sql, store("sqlite").catalog)
    assert json.loads(json.dumps(found[0].as_json()))["description"] == "drops `total <> 0`"


def test_only_an_order_without_a_limit_is_marked_as_reordering(store):
    def reordering(sql):
        return [
            m.only_reorders for m in mutants(sql, store("sqlite").catalog) if m.clause == "order"
        ]

    assert reordering("SELECT id FROM orders ORDER BY total") == [True, True]
    assert reordering("SELECT id FROM orders ORDER BY total LIMIT 2") == [False, False]
