from playwright.sync_api import expect

from tests.support.shop import REGIONS, SHOP, make_shop, write_workspace_file

MORE = """
CREATE TABLE lines (order_id INTEGER REFERENCES orders (id));
INSERT INTO lines VALUES (1), (4), (5);
CREATE TABLE products (name TEXT);
"""


def test_open_closed_tables_and_switch_between_end_users(install, visit, tmp_path):
    make_shop(tmp_path / "shop.sqlite", SHOP + MORE)
    assert install.run("push", write_workspace_file(tmp_path, **REGIONS)).status == 0
    page = visit()
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("w/shop/row-security/")
    page.get_by_role("button", name="Add this rule for lines").click()
    expect(page.get_by_text("Saved to the draft.")).to_be_visible()
    page.get_by_role("button", name="Make products public").click()
    expect(page.get_by_label("Public tables")).to_have_value("products")
    expect(page.locator("#check")).to_have_text("Every rule is valid, and runs for 2 end users.")
    page.get_by_role("button", name="Preview").click()
    expect(page.locator("#visible").get_by_role("row", name="lines")).to_contain_text("1 of 3")
    page.get_by_label("Preview as").select_option("sol")
    expect(page.locator("#visible")).to_be_empty()

    page.goto("w/shop/catalog/table/?name=customers")
    values, unopened = page.locator(".values").nth(1), page.locator(".values").first
    page.get_by_label("Preview as").select_option("nora")
    page.get_by_role("button", name="Show values of name").click()
    expect(values).to_have_text("AdaBo")
    page.get_by_label("Preview as").select_option("sol")
    expect(values).to_have_text("Cy")
    expect(unopened).to_be_empty()

    page.get_by_role("link", name="Query it").click()
    page.get_by_label("Preview as").select_option("nora")
    page.get_by_role("button", name="Run").click()
    expect(page.locator("#result")).to_contain_text("Ada")
    page.get_by_label("Preview as").select_option("sol")
    expect(page.locator("#result")).to_be_empty()

    # A reply that comes after the switch is the first user's too.
    held = []
    page.route("**/console/**", lambda route: held.append(route))
    with page.expect_request("**/console/**"):
        page.get_by_role("button", name="Run").click()
    page.get_by_label("Preview as").select_option("nora")
    held[0].continue_()
    expect(page.get_by_role("button", name="Run")).to_be_enabled()
    expect(page.locator("#result")).to_be_empty()
