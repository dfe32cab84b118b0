from contextlib import ExitStack
from functools import cache

import pytest

from assay.sql.compare import Reference, compare_rows
from assay.sql.reference_flaws import flaws_of, never_quote
from assay.sql.warehouse import Warehouse
from tests.sql.mutations.store import rule_cases
from tests.support.snowflake import snowflake_relay, write_snowflake
from tests.support.warehouses import ENGINES, open_warehouse

HOTEL = """
CREATE TABLE guests (
    id INTEGER PRIMARY KEY, name TEXT, country TEXT, firm TEXT, sex TEXT, points TEXT, zip TEXT,
    age INTEGER, room TEXT
);
CREATE TABLE stays (
    id INTEGER PRIMARY KEY, guest_id INTEGER, total INTEGER, state TEXT, note TEXT, arrival TEXT
);
CREATE TABLE meals (id INTEGER PRIMARY KEY, stay_id INTEGER, kind TEXT, price INTEGER);
CREATE TABLE rooms (id INTEGER, beds TEXT);
CREATE TABLE tips (stay_id INTEGER, amount INTEGER);
INSERT INTO guests VALUES
    (1, 'Ada', 'Germany', 'Acme', 'female', '9', '10012-2612', 50, 'Room 1'),
    (2, 'Bo', 'Germany', NULL, 'male', '100', '2113', 40, 'Room 2'),
    (3, 'Cy', 'Brazil', NULL, 'male', '20', '94040', NULL, NULL),
    (4, 'Di', 'United States', 'Bolt', 'female', '31', '60611', 30, NULL),
    (5, 'O''Brien', 'Ireland', NULL, 'male', '7', '85719', 35, NULL);
INSERT INTO stays VALUES
    (1, 1, 10, 'Paid', 'sea view', '2024-09-01'), (2, 1, 20, 'PAID', 'view', '2024-10-01'),
    (3, 2, 30, 'Paid', 'null', '2025-01-02'), (4, 3, 40, 'open', NULL, '2025-01-10'),
    (5, NULL, 50, 'open', NULL, '2023-01-01');
INSERT INTO meals VALUES (1, 1, 'lunch', 3), (2, 1, 'dinner', 4), (3, 3, 'lunch', 5);
INSERT INTO rooms VALUES (1, '10'), (2, '9'), (3, 'n/a');
INSERT INTO tips VALUES (1, 2), (1, 2);
"""


@pytest.fixture(scope="module")
def hotel():
    with ExitStack() as stack:

        def opened(engine):
            if engine != "snowflake":
                return open_warehouse(engine, HOTEL)
            url = stack.enter_context(snowflake_relay()).url()
            write_snowflake(url, HOTEL.strip().split(";\n"))
            return Warehouse(url)

        yield cache(lambda engine: stack.enter_context(opened(engine)).reader())


@pytest.mark.parametrize(
    ("engine", "case"), rule_cases(__file__, "flaws.toml", (*ENGINES, "mysql", "snowflake"))
)
def test_flaws(hotel, engine, case):
    reader = hotel(engine)
    reader.query(case["sql"])
    found = flaws_of(reader, Reference(sql=case["sql"]), lambda sql: True)
    assert [flaw.kind for flaw in found] == case.get("flaws", [])
    if found:
        mended = found[-1].mended_sql
        assert compare_rows(reader.query(case["meant"]), reader.query(mended)).match, mended
        assert mended == case.get("mended", mended)


@pytest.mark.parametrize(
    ("literal", "mended"), [("germany", "LOWER(TRIM(country)) = 'germany'"), ("Germani", "")]
)
def test_a_value_that_may_not_be_shown_is_in_no_part_of_the_flaw(hotel, literal, mended):
    start = "SELECT id FROM guests WHERE "
    reference = Reference(sql=f"{start}country = '{literal}'")
    [flaw] = flaws_of(hotel("sqlite"), reference, never_quote)
    assert "Germany" not in str(flaw.as_json())
    assert flaw.mended_sql.removeprefix(start) == mended
