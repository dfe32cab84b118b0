"""PostgreSQL's own policies, under an end user's role or settings."""

import uuid

import pytest

from assay.sql.errors import QueryRefused, TableClosed
from assay.sql.row_security import NativeMapping
from assay.sql.row_security.access import Access
from assay.sql.row_security.rules import Identity
from assay.sql.warehouse import Warehouse
from tests.support.api import Api
from tests.support.commands import assay
from tests.support.shop import ORDERS, recorded
from tests.support.warehouses import warehouse_url, write

ROLE = f"assay_test_{uuid.uuid4().hex}"
MAPPING = {"role": ROLE, "settings": {"app.region": "{{user.region}}"}}
NORA = Identity({"region": "north"})
USERS = {"nora": NORA.user}
ONE_CASE = {"agent": recorded(ORDERS), "cases": [ORDERS]}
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


def test_a_table_without_a_policy_is_closed_unless_public(url):
    access = Access(native=NativeMapping(**MAPPING), public=("prod*",), identity=NORA)
    with Warehouse(url) as warehouse:
        nora = warehouse.reader(access)
        assert [table.label for table in nora.catalog.tables] == ["orders", "products"]
        assert nora.query("SELECT COUNT(*) FROM products").rows == [(3,)]
        with pytest.raises(TableClosed, match="no policy covers it"):
            nora.query("SELECT * FROM lines")


@pytest.mark.parametrize(
    ("mapping", "users", "problem"),
    [
        ({"role": "no_such_role"}, USERS, 'role "no_such_role" does not exist'),
        ({"role": ""}, USERS, "do not bind the role"),
        ({}, {"ned": {}}, "fails for ned. A row-security rule needs user.region"),
        ({}, {}, "no end user to try the mapping"),
    ],
)
def test_a_mapping_that_does_not_work_fails_the_check(mapping, users, problem, url, push_shop):
    push_shop(warehouse=url, native_row_security=MAPPING | mapping, users=users, **ONE_CASE)
    saved = assay("save", "shop", "--json")
    assert saved.status == 1
    assert problem in saved.json["tests"]["row_security"]["problems"][0]


def test_a_mapping_fails_the_check_on_another_kind_of_warehouse(push_shop, admin_user):
    push_shop(native_row_security=MAPPING, users=USERS, cases=[])
    check = Api(admin_user)("POST", "row-security-check/")
    assert "only on PostgreSQL" in check["problems"][0]


@pytest.mark.parametrize(
    ("condition", "reason"), [("region = 'north'", "match"), ("TRUE", "tenant_leak")]
)
def test_an_agent_that_filters_is_held_to_the_policies(condition, reason, url, push_shop):
    agent = recorded(ORDERS | {"sql": f"{ORDERS['sql']} WHERE {condition}"})
    keys = ONE_CASE | {"agent": agent, "users": USERS, "row_security_by": "agent"}
    push_shop(warehouse=url, native_row_security=MAPPING, **keys)
    run = assay("save", "shop", "--json").json["tests"]
    assert run["row_security"]["problems"] == []
    assert [result["reason"] for result in run["results"]] == [reason]
