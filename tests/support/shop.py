"""A tiny shop, and workspace files about it."""

import sqlite3
from contextlib import closing

import yaml

SHOP = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL, region TEXT NOT NULL);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY,
    customer_id INTEGER NOT NULL REFERENCES customers (id),
    region TEXT NOT NULL,
    status TEXT NOT NULL,
    total REAL NOT NULL
);
INSERT INTO customers VALUES (1, 'Ada', 'north'), (2, 'Bo', 'north'), (3, 'Cy', 'south');
INSERT INTO orders VALUES
    (1, 1, 'north', 'paid', 10.5), (2, 1, 'north', 'open', 20), (3, 2, 'north', 'paid', 30),
    (4, 3, 'south', 'paid', 400), (5, 3, 'south', 'refunded', 50);
"""

ORDERS = {"key": "orders", "question": "How many orders?", "sql": "SELECT COUNT(*) FROM orders"}
REVENUE = {
    "key": "revenue",
    "question": "What is our revenue?",
    "sql": "SELECT SUM(total) FROM orders WHERE status = 'paid'",
}
WRONG_REVENUE = {**REVENUE, "sql": "SELECT SUM(total) FROM orders"}
REGIONS = {
    "users": {"nora": {"region": "north"}, "sol": {"region": "south"}},
    "row_security": [{"filter": "region = {{user.region}}"}],
}


def make_shop(path, script=SHOP):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(f"PRAGMA synchronous = OFF; {script}")
    return path


def recorded(*cases):
    """An agent that answers each of these cases with the SQL or text given in it."""
    fields = ("question", "sql", "text", "chart", "action")
    answers = [{field: case[field] for field in fields if field in case} for case in cases]
    return {"kind": "recorded", "answers": answers}


def write_workspace_file(folder, name="shop.yaml", **keys):
    """By default two cases on the shop, which a recorded agent gets right."""
    if not (folder / "shop.sqlite").exists():
        make_shop(folder / "shop.sqlite")
    document = {
        "workspace": "shop",
        "warehouse": "sqlite:///shop.sqlite",
        "agent": recorded(ORDERS, REVENUE),
        "cases": [ORDERS, REVENUE],
        **keys,
    }
    (folder / name).write_text(yaml.dump(document, Dumper=yaml.CSafeDumper, sort_keys=False))
    return folder / name
