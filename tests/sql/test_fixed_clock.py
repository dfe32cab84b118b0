from datetime import date

import pytest

from assay.core.clock import Clock
from assay.sql.errors import QueryRefused
from assay.sql.row_security.access import Access
from tests.support.warehouses import open_warehouse

NOW = Clock(today=date(2025, 3, 1), time_zone="Asia/Tokyo").now()
EVERYWHERE = ["CURRENT_DATE", "current_timestamp", "'{{today}}'"]
EXPRESSIONS = {
    "sqlite": ["date('now')", "date()", "datetime('NOW', 'localtime')", "strftime('%Y-%m-%d')"],
    "postgres": [
        *("now()::date", "'today'::date", "DATE 'yesterday' + 1", "LOCALTIMESTAMP(0)"),
        "TIMESTAMP '2020-02-01' + age(TIMESTAMP '2020-02-01')",
        "(TIMESTAMPTZ '2025-02-28 20:00+00')::date",
        "now() AT TIME ZONE '{{time_zone}}'",
    ],
    "duckdb": ["today()", "now()::date", "current_date()"],
    "mysql": [
        "CURDATE()",
        "NOW(3)",
        "CURRENT_DATE()",
        "UTC_DATE + INTERVAL 1 DAY",
        "UTC_TIMESTAMP() + INTERVAL 9 HOUR",
        "DATE '1970-01-02' + INTERVAL UNIX_TIMESTAMP() SECOND",
    ],
}


@pytest.mark.parametrize("engine", EXPRESSIONS)
def test_each_way_to_ask_the_time_gets_the_fixed_day(engine):
    with open_warehouse(
        engine, "CREATE TABLE t (now INTEGER)", time_zone="Asia/Tokyo"
    ) as warehouse:
        reader = warehouse.reader(Access(now=NOW))
        for expression in EVERYWHERE + EXPRESSIONS[engine]:
            [(value,)] = reader.query(f"SELECT {expression}").rows
            assert str(value).startswith("2025-03-01"), expression
        untouched = "SELECT 'now', 'CURRENT_DATE', COUNT(now) FROM t -- now()"
        assert reader.query(untouched).rows == [("now", "CURRENT_DATE", 0)]
        with pytest.raises(QueryRefused, match="in quotes"):
            reader.query("SELECT {{today}}")
