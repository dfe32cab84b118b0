import pytest

from assay.core.cases import Case
from assay.core.errors import InvalidInput, NotFound
from tests.support.commands import assay
from tests.support.shop import ORDERS
from workspaces.accounts.access import LOCAL, Forbidden
from workspaces.cases.services import NO_ROWS, add_case, change_case, delete_cases, find_case
from workspaces.drafts.services import EditConflict, read_draft

NAMES = Case(
    question="Customers in alphabetical order", sql="SELECT name FROM customers ORDER BY 1"
)


def test_a_new_case_gets_a_key_and_its_order_decided(shop):
    case = add_case(shop, NAMES, by=LOCAL).case
    assert case.key.startswith("customers-in-alphabetical-order-")
    assert case.order is True
    assert find_case(shop, case.key)[0] == case


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"key": "orders"}, "already a case with the key 'orders'"),
        ({"question": "how many  orders"}, "'orders' already asks this"),
        ({"sql": "SELECT nope FROM orders"}, "no such column: nope"),
        ({"alternatives": ["DROP TABLE orders"]}, "alternative 1 does not run"),
        ({"chart": {"type": "bar", "x": "name", "y": "n"}}, "chart's y is 'n'"),
    ],
)
def test_a_bad_case_changes_nothing(shop, fields, cause):
    before = read_draft(shop)
    with pytest.raises(InvalidInput, match=cause):
        add_case(shop, NAMES.replace(**fields), by=LOCAL)
    assert read_draft(shop) == before


def test_one_follow_up_may_close_two_conversations(shop):
    for opening in ("Orders?", "Customers?"):
        history = [{"role": "user", "content": opening}]
        add_case(shop, Case(question="And north?", sql="SELECT 1", history=history), by=LOCAL)
    assert len(read_draft(shop).cases) == 4


def test_no_rows_is_warned_of_unless_expected(shop):
    empty = Case(key="a", question="None?", sql="SELECT 1 FROM orders WHERE id < 0")
    assert add_case(shop, empty, by=LOCAL).warning == NO_ROWS
    assert add_case(shop, empty.replace(key="b", expects_empty=True), by=LOCAL).warning == ""


def test_a_stale_edit_or_deletion_is_refused(shop, cast):
    case, seen = find_case(shop, "orders")
    change_case(shop, case.replace(tags=["eds"]), seen=seen, by=cast.ed)
    with pytest.raises(EditConflict, match="ed changed"):
        change_case(shop, case.replace(tags=["olgas"]), seen=seen, by=cast.olga)
    with pytest.raises(EditConflict):
        delete_cases(shop, {"orders": seen, "revenue": find_case(shop, "revenue")[1]}, by=cast.olga)
    assert [case.tags for case in read_draft(shop).cases.values()] == [("eds",), ()]


def test_wording_can_be_edited_while_the_warehouse_is_gone(shop, tmp_path):
    (tmp_path / "shop.sqlite").unlink()
    case, seen = find_case(shop, "orders")
    change_case(shop, case.replace(question="Count the orders"), seen=seen, by=LOCAL)
    assert find_case(shop, "orders")[0].question == "Count the orders"


def test_a_deleted_case_stays_in_its_versions(shop):
    assay("save", "shop")
    assert delete_cases(shop, {"orders": find_case(shop, "orders")[1]}, by=LOCAL) == 1
    with pytest.raises(NotFound):
        find_case(shop, "orders")
    assert find_case(shop, "orders", shop.versions.get())[0].sql == ORDERS["sql"]


def test_a_viewer_changes_nothing(shop, cast):
    case, seen = find_case(shop, "orders")
    for edit in (
        lambda: add_case(shop, NAMES, by=cast.vera),
        lambda: change_case(shop, case.replace(tags=["x"]), seen=seen, by=cast.vera),
        lambda: delete_cases(shop, {"orders": seen}, by=cast.vera),
    ):
        with pytest.raises(Forbidden):
            edit()
