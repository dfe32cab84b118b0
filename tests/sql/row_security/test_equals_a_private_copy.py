"""A query run as a user equals the same query on a copy that holds only that user's rows."""

import random
from collections import Counter

from assay.sql.access import Access
from assay.sql.errors import QueryError, QueryRefused
from assay.sql.row_security import Identity, Rule
from tests.support.warehouses import SHOP, open_warehouse

QUERIES = 300
ACCESS = Access(
    rules=(
        Rule(filter="region IN {{user.regions}}"),
        Rule(
            table="lines",
            filter="order_id IN (SELECT id FROM orders WHERE region IN ({{user.regions}}))",
        ),
    ),
    identity=Identity({"regions": ["north", "west"]}),
)
PRIVATE_COPY = (
    SHOP.replace(" REFERENCES customers (id)", "")
    + """
    DELETE FROM orders WHERE region IS NULL OR region = 'south';
    DELETE FROM customers WHERE region IS NULL OR region = 'south';
    DELETE FROM lines WHERE order_id NOT IN (SELECT id FROM orders);
"""
)
TABLES = ["orders", "customers", "lines", "products", "sales", "takings"]
SHAPES = [
    "SELECT a.id FROM {source} a {join} {source} AS b ON a.id {compare} b.id",
    "SELECT id FROM {source} a WHERE id {negation} IN ({query})",
    "SELECT id FROM {source} a WHERE {negation} EXISTS (SELECT 1 FROM {source} b WHERE b.id>a.id)",
    "SELECT (SELECT COUNT(*) FROM {source} b WHERE b.id {compare} a.id) AS id FROM {source} a",
    "SELECT id FROM {source} a {combine} SELECT id FROM {source} b",
    "SELECT COUNT(*) AS id FROM {source} a GROUP BY a.id % 2 HAVING MAX(a.id) IN ({query})",
    "SELECT SUM(id) OVER (ORDER BY id) AS id FROM {source} a",
    "SELECT id FROM {source} a ORDER BY id NULLS LAST LIMIT (SELECT COUNT(*) FROM {table})",
    "SELECT a.id FROM ({table} a JOIN {table} b ON a.id = b.id)",
    "WITH {name} AS ({query}) SELECT id FROM {source} a {combine} SELECT id FROM {table}",
    "WITH {name} AS ({query}), {name} AS ({query}) SELECT a.id FROM {table} a, {source} b",
    "WITH RECURSIVE n(id) AS (SELECT id FROM {table} UNION SELECT id - 1 FROM n WHERE id > 0) "
    "SELECT id FROM n",
]
WORDS = {
    "join": ["JOIN", "LEFT JOIN", "/* ' */ INNER JOIN"],
    "compare": ["=", "<", ">="],
    "negation": ["", "NOT"],
    "combine": ["UNION", "UNION ALL", "EXCEPT", "INTERSECT"],
    "name": TABLES,
}


class Generator:
    """Fills a shape's blanks. Every query has one column, id."""

    def __init__(self, chance, schema, depth=2):
        self.chance, self.schema, self.depth = chance, schema, depth

    def __getitem__(self, blank):
        pick = self.chance.choice
        if blank in WORDS:
            return pick(WORDS[blank])
        if blank == "query" and self.depth:
            return pick(SHAPES).format_map(Generator(self.chance, self.schema, self.depth - 1))
        if blank == "query":
            return f"SELECT id FROM {self['table']}"
        if blank == "source" and self.chance.random() < 0.4:
            return f"({self['query']})"
        name = pick(TABLES)
        return pick([name, name.upper(), f'"{name}"', f"{self.schema}.{name}", f"-- x\n{name}"])


def outcome(reader, sql):
    try:
        return Counter(reader.query(sql).rows)
    except QueryRefused:
        return "refused"
    except QueryError:
        return "failed"


def test_a_user_sees_what_a_private_copy_would_show(shop):
    generator = Generator(random.Random(3), shop.catalog.search_path[0])
    tally = Counter()
    with open_warehouse(shop.dialect, PRIVATE_COPY) as copy:
        user, private, everyone = shop.reader(ACCESS), copy.reader(), shop.reader()
        for _ in range(QUERIES):
            sql = generator["query"]
            seen, expected = outcome(user, sql), outcome(private, sql)
            assert seen in (expected, "refused"), sql
            tally["ran"] += isinstance(seen, Counter)
            tally["refused"] += seen == "refused" and isinstance(expected, Counter)
            tally["was filtered"] += seen != outcome(everyone, sql)
    assert tally["refused"] <= QUERIES * 0.01
    assert tally["ran"] >= QUERIES * 0.8
    assert tally["was filtered"] >= QUERIES * 0.4


def test_a_whole_row_reads_the_same_under_a_rule():
    with open_warehouse("postgres") as shop:
        sql = "SELECT orders FROM orders WHERE id = 1"
        assert shop.reader(ACCESS).query(sql) == shop.reader().query(sql)
