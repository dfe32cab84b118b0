import pytest

from assay.sql.literals import without_unknown_literals
from assay.sql.masking import MASK, MaskedReader, Masks
from tests.support.warehouses import open_warehouse

# Each query, and which columns of its result are masked.
PORTABLE = {
    "SELECT id, name FROM customers": ".x",
    "SELECT * FROM customers": ".x.",
    "SELECT c.*, o.total FROM customers c JOIN orders o ON o.customer_id = c.id": ".x..",
    "SELECT upper(name) AS region, region AS name FROM customers": "x.",
    "SELECT COUNT(*), COUNT(DISTINCT name), MAX(name) FROM customers": "..x",
    "SELECT name FROM products": ".",
    "SELECT id FROM customers WHERE name = 'Ada'": ".",
    "SELECT buyer, amount FROM sales": "x.",
    "SELECT * FROM takings": "..",
    "WITH c(a, b) AS (SELECT name, id FROM customers) SELECT b, a FROM c": ".x",
    "SELECT * FROM (SELECT id, name AS n FROM customers) t": ".x",
    "SELECT id, name FROM products UNION ALL SELECT id, name FROM customers": ".x",
    "SELECT id, (SELECT name FROM customers c WHERE c.id = customer_id) FROM orders": ".x",
    "SELECT * FROM customers JOIN orders USING (region)": "x" * 7,
    "WITH RECURSIVE r(n) AS (SELECT name FROM customers UNION SELECT n FROM r)"
    " SELECT n FROM r": "x",
}
OWN = {
    "sqlite": [
        "SELECT name AS n, n || '' FROM (SELECT name, name AS n FROM customers)",
        "SELECT value FROM customers, json_each(json_array(name))",
    ],
    "postgres": [
        "SELECT c FROM customers c",
        "SELECT to_json(c.*) FROM customers c",
        "SELECT (c).name FROM customers c",
        "SELECT b FROM customers c(a, b)",
        "SELECT x FROM customers, LATERAL (SELECT name) l(x)",
        "SELECT x FROM customers, unnest(ARRAY[name]) x",
        "SELECT x FROM customers, LATERAL (VALUES (name)) v(x)",
        "SELECT region FROM (SELECT name, region FROM customers) t(region, name)",
    ],
    "duckdb": [
        "FROM customers",
        "SELECT list_transform([1], lambda x: name) FROM customers",
        "SELECT {'k': name}, [x FOR x IN [name]] FROM customers",
        "SELECT unnest(c) FROM customers c",
        "SELECT #2 FROM customers",
        "SELECT COLUMNS('n.*') FROM customers",
        "SELECT * REPLACE (name AS region) FROM customers",
        "SELECT * EXCLUDE (id) FROM customers",
        "SELECT name AS n, n AS m FROM customers",
        "SELECT name.upper() FROM customers",
        "SELECT 1 AS a, '' AS name UNION ALL BY NAME SELECT name, id AS a FROM customers",
        "SELECT * FROM customers UNPIVOT (v FOR k IN (name, region))",
    ],
}


@pytest.mark.parametrize("engine", OWN)
def test_a_masked_column_shows_through_no_query(engine):
    with open_warehouse(engine) as warehouse:
        viewer = MaskedReader(warehouse.reader(), Masks(warehouse.lineage, ["Customers.Name"]))
        for sql, expected in PORTABLE.items():
            row = viewer.query(sql).rows[0]
            assert "".join("x" if cell == MASK else "." for cell in row) == expected, sql
        for sql in OWN[engine]:
            assert "ADA" in str(warehouse.reader().query(sql)).upper(), sql
            assert "ADA" not in str(viewer.query(sql)).upper(), sql
        assert viewer.distinct_values("sales", "buyer") is None
        assert viewer.distinct_values("products", "name") == ("jam", "oil", "tea")


@pytest.mark.parametrize(
    ("sql", "kept"),
    [
        ("a = 'Paid' AND b = 'Acme'", "a = 'Paid' AND b = '…'"),
        ("a LIKE '%Acme''s%' -- Acme", "a LIKE '…'  "),
        ('a IN ("Acme", $$Acme$$, 48213, 12.5, 7)', "a IN (\"…\", '…', '…', '…', 7)"),
        ("strftime('%Y-%m', d) > '2025-01-01' AND 100.0 * t1000", None),
    ],
)
def test_literals_that_no_one_wrote_are_hidden(sql, kept):
    hidden = without_unknown_literals(f"SELECT 1 FROM t WHERE {sql}", "how many paid orders?")
    assert hidden == f"SELECT 1 FROM t WHERE {kept or sql}"


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Acme paid 48 orders", "… paid … orders"),
        ("SELECT paid FROM orders WHERE 'Acme", "SELECT paid FROM orders WHERE '…'"),
    ],
)
def test_what_is_no_query_keeps_only_keywords_and_known_words(text, kept):
    assert without_unknown_literals(text, "how many paid orders?") == kept
