from datetime import timedelta

from django.utils import timezone

from tests.support.api import Api
from tests.support.commands import assay


def gaps(*flags):
    found = assay("coverage", "shop", "--json", *flags).json["gaps"]
    return [(gap["table"], gap["column"], gap["traces"]) for gap in found]


def test_gaps_are_what_recent_live_traffic_reads_and_no_case_does(shop, cast):
    queries = [
        "SELECT o.region, SUM(total) FROM orders o GROUP BY 1",
        "SELECT region FROM orders",
        "SELECT name FROM customers",
        "not SQL (",
    ]
    traces = [{"question": "Hm?", "sql": sql} for sql in queries]
    Api(cast.ed)("POST", "traces/", {"traces": traces})
    assert gaps() == [("orders", "region", 2), ("customers", None, 1), ("customers", "name", 1)]
    shop.traces.update(created_at=timezone.now() - timedelta(days=31))
    assert (len(gaps()), len(gaps("--days", 40))) == (0, 3)
    assert assay("coverage", "shop", "--days", 0).status == 2
