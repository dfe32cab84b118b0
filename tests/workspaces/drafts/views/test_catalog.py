from tests.support.shop import REGIONS, make_shop
from workspaces.drafts.services import read_draft

ORDERS = "catalog/table/?name=orders"


def test_a_table_is_described_hidden_and_scanned(shop, ed):
    notes = {"description:orders": "Sales", "description:orders.total": "In euros"}
    ed.submit(ed.get(ORDERS), {**notes, "scan:orders.status": True, "hidden:orders": True})
    draft = read_draft(shop)
    assert draft.descriptions == {"orders": "Sales", "orders.total": "In euros"}
    assert (draft.scanned, draft.hidden_tables) == (["orders.status"], ["orders"])
    assert [each.table.label for each in ed.get("catalog/?q=EUROS").context["page"]] == ["orders"]
    ed.submit(ed.get(ORDERS), {"hidden:orders": False})
    assert read_draft(shop).items == draft.changed({"hidden:orders": None}).items


def test_two_people_describe_different_columns_at_once(shop, ed, olga):
    mine = ed.get(ORDERS)
    olga.submit(olga.get(ORDERS), {"description:orders.total": "Hers"})
    ed.submit(mine, {"description:orders.status": "His"})
    assert read_draft(shop).descriptions == {"orders.total": "Hers", "orders.status": "His"}


def test_a_note_from_a_file_is_edited_under_its_own_spelling(push_shop, ed):
    shop = push_shop(descriptions={"Orders.Total": "Old"})
    ed.submit(ed.get(ORDERS), {"description:Orders.Total": "New"})
    assert read_draft(shop).descriptions == {"Orders.Total": "New"}


def test_typed_descriptions_outlive_the_warehouse(shop, ed, tmp_path):
    page = ed.get(ORDERS)
    (tmp_path / "shop.sqlite").unlink()
    assert "Long thought" in ed.submit(page, {"description:orders": "Long thought"}).text
    assert "No tables to show" in ed.get("catalog/").text


def test_500_tables_are_paged_searched_and_hidden_together(shop, ed, tmp_path):
    few = ed.queries("catalog/")
    tables = "".join(f"CREATE TABLE raw_{n} (id INTEGER);" for n in range(500))
    make_shop(tmp_path / "shop.sqlite", f"BEGIN; {tables} COMMIT;")
    assert ed.queries("catalog/") == few
    ed.post("catalog/?q=raw_", action="hide", all_matching="on")
    ed.post("catalog/", action="show", table=["raw_7"])
    assert len(read_draft(shop).hidden_tables) == 499
    visible = ed.get("catalog/?only=visible").context["page"]
    assert {each.table.label for each in visible} == {"customers", "orders", "raw_7"}


def test_every_table_can_be_scanned(shop, ed):
    ed.post("catalog/", action="scan", on="")
    assert read_draft(shop).scanned == ["*"]
    ed.post("catalog/", action="scan")
    assert read_draft(shop).scanned == []


def test_values_and_the_console_show_an_end_user_only_their_rows(push_shop, ed):
    push_shop(**REGIONS)
    values = ed.post(ORDERS, action="values", column="status", as_user="sol")
    assert values.context["values"] == ["paid", "refunded"]
    ran = ed.submit(ed.get("catalog/console/?table=customers&as=sol"))
    assert ran.context["screen"].sample["rows"] == [[3, "Cy", "south"]]
    stranger = ed.submit(ed.get("catalog/console/?table=customers"), as_user="gone")
    assert stranger.context["screen"].sample is None


def test_the_console_keeps_a_query_that_fails(ed):
    failed = ed.post("catalog/console/", sql="SELECT missing FROM orders")
    assert "missing" in failed.context["error"]
    assert "SELECT missing FROM orders" in failed.text
