"""PostgreSQL's own policies, under an end user's role or settings."""

import uuid

import pytest

from assay.sql.access import Access
from assay.sql.errors import QueryRefused
from assay.sql.row_security import NativeMapping
from assay.sql.row_security.rules import Identity
from assay.sql.warehouse import Warehouse
from tests.support.api import Api
from tests.support.commands import assay
from tests.support.shop import ORDERS, recorded
from tests.support.warehouses import warehouse_url, write

ROLE = f"assay_test_{uuid.uuid4().hex}"
MAPPING = {"role": ROLE, "settings": {"app.region": "{{user.region}}"}}
POLICIES = f"""
    CREATE ROLE {ROLE};
    GRANT SELECT ON ALL TABLES IN SCHEMA public TO {ROLE};
    ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON orders USING (region = current_setting('app.region', true));
"""


@pytest.fixture(scope="module")
def url():
    with warehouse_url("postgres") as url:
        write(url, POLICIES)
        yield url
        write(url, f"DROP OWNED BY {ROLE}; DROP ROLE {ROLE}")


def count(warehouse, region, sql=ORDERS["sql"], **mapping):
    identity = Identity({"region": region}) if region else None
    access = Access(native=NativeMapping(**MAPPING | mapping), identity=identity)
    return warehouse.reader(access).query(sql).rows[0][0]


def test_each_user_gets_their_own_rows_on_one_connection(url):
    with Warehouse(url) as warehouse:
        regions = ("north", "south", None, "x'; RESET ROLE; --")
        assert [count(warehouse, region) for region in regions] == [3, 1, 6, 0]


@pytest.mark.parametrize(
    ("sql", "mapping"),
    [
        (ORDERS["sql"], {"role": ""}),  # The connection's own role passes every policy by.
        (ORDERS["sql"], {"role": "nobody_{{user.region}}"}),
        (ORDERS["sql"], {"settings": {"app.region": "{{user.absent}}"}}),
        ("SELECT COUNT(*) FROM sales", {}),  # The view reads with its owner's rights.
        ("SELECT set_config('app.region', 'south', true)", {}),
    ],
)
def test_a_query_that_the_policies_would_not_bind_is_refused(sql, mapping, url):
    with Warehouse(url) as warehouse, pytest.raises(QueryRefused):
        count(warehouse, "north", sql, **mapping)


def test_a_workspace_tests_and_answers_under_them(url, push_shop, django_user_model):
    users = {"nora": {"region": "north"}}
    keys = {"agent": recorded(ORDERS), "cases": [ORDERS], "users": users, "test_as": "nora"}
    push_shop(warehouse=url, native_row_security=MAPPING, **keys)
    assert assay("save", "shop").status == assay("promote", "shop", 1).status == 0
    ed, asked = (
        Api(django_user_model.objects.create_superuser("root")),
        {"question": ORDERS["question"]},
    )
    assert ed.refusal("POST", "ask/", asked) == (409, "end_user_required")
    assert ed("POST", "ask/", asked | {"user": "nora"})["data"]["rows"] == [[3]]
