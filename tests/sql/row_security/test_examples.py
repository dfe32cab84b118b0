"""An example query is withheld from a user if it names a value that only others' rows hold."""

import pytest

from assay.sql.access import Access
from assay.sql.examples import ExampleFilter
from assay.sql.row_security import Identity, Rule

RULES = (Rule(filter="region = {{user.region}}"),)


def may_show(shop, sql, region="north", **access):
    identity = Identity({"region": region}) if region else None
    return ExampleFilter(
        shop.reader(Access(rules=RULES, public=("*",), identity=identity, **access))
    ).may_show(sql)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM customers WHERE name = 'Cy'",
        "SELECT * FROM customers c WHERE 'Cy' <> c.name",
        "SELECT * FROM customers WHERE name IN ('Nobody', 'Cy')",
        "SELECT * FROM customers WHERE lower(name) = 'cy'",
        "SELECT * FROM customers WHERE name LIKE 'C%'",
        "SELECT * FROM customers WHERE name NOT LIKE 'C%'",
        "SELECT * FROM customers WHERE name BETWEEN 'Cy' AND 'Cz'",
        "SELECT * FROM orders WHERE id = 3",
        "SELECT CASE name WHEN 'Cy' THEN 1 END FROM customers",
        "SELECT amount FROM sales WHERE buyer = 'Cy' AND id = 3",
        "SELECT * FROM (SELECT name AS who FROM customers) c WHERE who = 'Cy'",
        "SELECT * FROM (SELECT name AS region FROM customers) c WHERE region = 'Cy'",
        "SELECT o.id FROM orders o JOIN customers c ON c.id = o.customer_id AND c.name = 'Cy'",
        "SELECT name FROM products WHERE id IN (SELECT id FROM customers WHERE name = 'Cy')",
        "SELECT SUM(total) FROM orders WHERE region = 'south'",
    ],
)
def test_a_value_of_other_users_withholds_the_example(shop, sql):
    assert not may_show(shop, sql)
    assert may_show(shop, sql, region=None)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT SUM(total) FROM orders",
        "SELECT * FROM customers WHERE name = 'Ada'",
        "SELECT * FROM customers WHERE name = 'Nobody'",
        "SELECT * FROM products WHERE name = 'tea'",
        "SELECT COALESCE(note, 'none') FROM orders WHERE total > 100 LIMIT 3",
        "SELECT o.id FROM orders o JOIN products p ON p.id = o.id WHERE p.id = 3",
    ],
)
def test_any_other_example_is_shown(shop, sql):
    assert may_show(shop, sql)


def test_the_user_who_holds_the_value_is_shown_it(shop):
    assert may_show(shop, "SELECT * FROM customers WHERE name = 'Cy'", region="south")


def test_an_example_that_the_user_could_not_run_is_withheld(shop):
    assert not may_show(shop, "SELECT * FROM products", hidden=frozenset({"products"}))


@pytest.mark.parametrize("shop_url", ["sqlite"], indirect=True)
def test_a_double_quoted_string_is_a_value(shop):
    assert not may_show(shop, 'SELECT * FROM customers WHERE name = "Cy"')
    assert may_show(shop, 'SELECT * FROM customers WHERE "name" = "Ada"')
