"""What no rule covers is closed to an end user, and the check says how to open it."""

import pytest
import yaml

from assay.sql.errors import TableClosed
from assay.sql.row_security import Identity, Rule
from assay.sql.row_security.access import Access
from assay.sql.security_checks.closure import ClosureCheck
from tests.support.warehouses import ENGINES, SHOP, open_warehouse

BY_REGION = Rule(filter="region = {{user.region}} -- theirs")
NORA = Identity({"region": "north"})
MORE = f"""{SHOP}
    CREATE TABLE parcels (id INTEGER PRIMARY KEY, "order" INTEGER NOT NULL REFERENCES orders (id));
    CREATE TABLE scans (id INTEGER, of_parcel INTEGER REFERENCES parcels (id));
    INSERT INTO parcels VALUES (1, 1), (2, 3);
    INSERT INTO scans VALUES (1, 1), (2, 2), (3, 2);
    CREATE VIEW prices AS SELECT name, price FROM products;
    CREATE VIEW units AS SELECT region, (SELECT SUM(quantity) FROM lines) AS n FROM orders;
    CREATE VIEW all_units AS SELECT MAX(n) AS n FROM units;
"""


@pytest.fixture(scope="module", params=ENGINES)
def shop(request):
    with open_warehouse(request.param, MORE) as warehouse:
        yield warehouse


def nora(shop, *rules, public=()):
    return shop.reader(Access(rules=(BY_REGION, *rules), public=public, identity=NORA))


def labels(reader):
    return {table.label for table in reader.catalog.tables}


def count(reader, table):
    return reader.query(f"SELECT COUNT(*) FROM {table}").rows[0][0]


@pytest.mark.parametrize(
    "source",
    ["lines", "prices", "units", "all_units", "orders WHERE id IN (SELECT order_id FROM lines)"],
)
def test_what_reads_an_uncovered_table_is_refused(shop, source):
    with pytest.raises(TableClosed, match="public_tables"):
        count(nora(shop), source)
    assert count(shop.reader(Access(rules=(BY_REGION,))), source)


def test_an_end_users_catalog_holds_only_open_tables(shop):
    assert labels(nora(shop)) == {"customers", "orders", "sales", "takings"}


def test_a_public_table_and_its_views_are_open(shop):
    schema = shop.catalog.search_path[0]
    for pattern in ("products", "PROD*", f"{schema}.products"):
        assert labels(nora(shop, public=(pattern,))) - labels(nora(shop)) == {"products", "prices"}
    assert labels(nora(shop, public=("product", "p.oducts", f"{schema}*"))) == labels(nora(shop))


def test_a_view_can_be_opened_without_its_tables(shop):
    by_rule = nora(shop, Rule(table="prices", filter="price > 4"))
    assert (count(by_rule, "prices"), count(nora(shop, public=("prices",)), "prices")) == (1, 3)
    assert "products" not in labels(by_rule)


def test_a_rule_still_filters_a_public_table(shop):
    everything = nora(shop, public=("*",))
    assert [count(everything, table) for table in ("orders", "units", "lines")] == [3, 3, 5]


def test_what_the_check_offers_can_be_pasted_and_opens_every_table(shop):
    access = Access(rules=(BY_REGION,), hidden=frozenset({"grants"}))
    *offers, listing, views = ClosureCheck(shop, access).findings({}).warnings
    rules = [Rule(**yaml.safe_load(text.partition("row_security: ")[2])[0]) for text in offers]
    public = yaml.safe_load(listing.partition("whole: ")[2])["public_tables"]
    assert public == ["products"]
    assert "all_units (lines)" in views
    opened = nora(shop, *rules, public=public)
    assert [count(opened, table) for table in ("lines", "parcels", "scans")] == [3, 1, 1]
    mended = Access(rules=(BY_REGION, *rules), public=public, hidden=access.hidden)
    assert ClosureCheck(shop, mended).findings({}).warnings == []


def test_the_check_doubts_a_public_table_that_looks_private(shop):
    rule = Rule(table="orders", filter=BY_REGION.filter)
    warnings = ClosureCheck(shop, Access(rules=(rule,), public=("*", "gone"))).findings({}).warnings
    assert warnings == [
        "public_tables lists 'gone', which matches no table.",
        "'customers' is public, though it has the protected column region.",
        "'lines' is public, though it refers to the protected 'orders'.",
        "'parcels' is public, though it refers to the protected 'orders'.",
    ]
