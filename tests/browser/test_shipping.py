from playwright.sync_api import expect

from tests.support.shop import REGIONS, write_workspace_file


def test_a_blocked_save_a_fix_and_a_deploy(install, visit, tmp_path):
    misspelt = [{"filter": "region = {{user.area}}"}]
    file = write_workspace_file(tmp_path, users=REGIONS["users"], row_security=misspelt)
    assert install.run("push", file).status == 0
    page = visit(ASSAY_WORKERS="1")
    page.goto("/admin/w/shop/versions/")
    dialog, sidebar = page.get_by_role("dialog"), page.get_by_role("navigation", name="Main")

    def save_version():
        page.get_by_role("link", name="Save version").click()
        expect(dialog).to_contain_text("Before this version ships")
        dialog.get_by_role("button", name="Run checks & save version").click()

    save_version()
    expect(page.get_by_text("This version cannot go live.")).to_be_visible()
    expect(page.get_by_role("link", name="Promote")).to_have_count(0)

    page.get_by_role("link", name="Open the rules").click()
    expect(page.get_by_text("does not run for nora, sol")).to_be_visible()
    page.get_by_role("link", name="Edit", exact=True).click()
    page.locator(".ace_editor").click()
    page.keyboard.press("Control+a")
    page.keyboard.insert_text("region = {{user.region}}")
    page.get_by_role("button", name="Save to draft").click()
    expect(page.get_by_text("runs for 2 end users")).to_be_visible()

    save_version()
    expect(page.get_by_role("link", name="Promote to production")).to_be_visible()

    sidebar.get_by_role("link", name="Environments").click()
    page.get_by_role("link", name="Add environment").click()
    page.get_by_label("Name").fill("staging")
    page.get_by_label("nora").check()
    page.get_by_role("button", name="Save", exact=True).click()
    staging = page.get_by_role("region", name="staging")
    staging.get_by_role("button", name="Deploy").click()
    dialog.get_by_role("button", name="Deploy v2").click()
    expect(staging).to_contain_text("v2 is live")
    expect(page.get_by_role("row", name="staging")).to_contain_text("2 of 2 passed")
