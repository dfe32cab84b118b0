"""What was typed outlasts whatever comes between it and a save."""

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import PASSWORD
from tests.browser.test_cases import type_sql
from tests.support.shop import write_workspace_file

BACK = "What you typed here earlier is back"


@pytest.fixture
def page(install, visit, tmp_path):
    assert install.run("push", write_workspace_file(tmp_path, prompt="Be brief.")).status == 0
    page = visit()
    page.asked = []
    page.on("dialog", lambda dialog: (page.asked.append(dialog.type), dialog.accept()))
    return page


def log_in_again(page):
    expect(page.get_by_text("What you typed is kept")).to_be_visible()
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Log in").click()


def kept(page):
    return page.evaluate("JSON.stringify(sessionStorage)")


def test_a_prompt_outlasts_save_version_a_sign_in_and_a_colleagues_edit(page, open_page):
    page.goto("w/shop/prompt/")
    prompt, save = page.locator("textarea[name]"), page.get_by_role("button", name="Save to draft")
    prompt.fill("Be brief. Use euros.")
    page.get_by_role("link", name="Save version").click()
    expect(page.get_by_text("Save these edits or discard them first")).to_be_visible()
    expect(page.get_by_role("dialog")).to_have_count(0)

    page.context.clear_cookies(name="sessionid")
    save.click()
    log_in_again(page)
    expect(page.get_by_text(BACK)).to_be_visible()
    expect(prompt).to_have_value("Be brief. Use euros.")
    assert page.asked == []

    other = open_page(page.url)
    other.context.add_cookies(page.context.cookies())
    other.goto(page.url)
    other.locator("textarea[name]").fill("Be thorough.")
    other.get_by_role("button", name="Save to draft").click()
    expect(other.get_by_text("Saved to the draft")).to_be_visible()
    page.reload()
    save.click()
    expect(page.get_by_role("alert")).to_contain_text("since you loaded it")
    expect(prompt).to_have_value("Be brief. Use euros.")
    save.click()
    expect(page.get_by_text("Saved to the draft")).to_be_visible()
    assert kept(page) == "{}"

    page.get_by_role("link", name="Save version").click()
    page.get_by_label("Note").fill("Euros at last.")
    page.context.clear_cookies(name="sessionid")
    page.get_by_role("dialog").get_by_role("button", name="save version").click()
    log_in_again(page)
    page.get_by_role("link", name="Save version").click()
    expect(page.get_by_label("Note")).to_have_value("Euros at last.")
    page.get_by_role("dialog").get_by_role("button", name="save version").click()
    page.wait_for_url("**/versions/1/")
    assert kept(page) == "{}"


def test_a_refused_case_comes_back_whole_and_no_secret_is_kept(page):
    page.goto("w/shop/cases/")
    page.get_by_role("link", name="Add test case").click()
    editor = page.url
    page.get_by_label("Question", exact=True).fill("And the amount?")
    type_sql(page, "SELECT SUM(amount) FROM orders")
    page.get_by_text("More options").click()
    for said in ("How many orders?", "Five."):
        page.get_by_role("button", name="Add a turn").click()
        page.keyboard.type(said)
    page.get_by_role("button", name="Save to draft").click()
    expect(page.get_by_role("alert")).to_contain_text("no such column")
    page.get_by_role("link", name="Cancel").click()
    page.get_by_role("link", name="Add test case").click()
    assert page.asked == ["beforeunload"]
    expect(page.get_by_label("Question", exact=True)).to_have_value("And the amount?")
    expect(page.locator(".ace_editor")).to_contain_text("SUM(amount)")
    expect(page.get_by_label("What was said").last).to_have_value("Five.")
    expect(page.get_by_label("Who spoke").last).to_have_value("assistant")
    page.get_by_role("button", name="Discard").click()
    expect(page.get_by_label("Question", exact=True)).to_have_value("")
    assert (page.url, kept(page)) == (editor, "{}")

    page.get_by_role("link", name="Settings").click()
    page.get_by_label("Warehouse URL").fill("postgresql://db/shop?password=hunter2")
    page.get_by_label("Time limit of a query").fill("17")
    assert "hunter2" not in kept(page)
    page.get_by_role("link", name="Agent", exact=True).click()
    page.get_by_label("HTTP: your own agent").check()
    page.get_by_label("Agent URL").fill("https://me:hunter2@agent.example.com/")
    page.get_by_label("Secret headers").fill("Authorization: hunter2")
    page.get_by_role("link", name="CI", exact=True).click()
    page.get_by_label("Webhook URL").fill("https://example.com/hunter2")
    page.get_by_role("link", name="Warehouse", exact=True).click()
    expect(page.get_by_label("Time limit of a query")).to_have_value("17")
    assert "hunter2" not in kept(page)
    page.asked.clear()
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("Saved. The warehouse has")).to_be_visible()
    assert (page.asked, "query_timeout" in kept(page)) == ([], False)
    assert "unsaved:" in kept(page)  # The choice of agent.
    page.locator("#sidebar .menu > summary").click()
    page.get_by_role("button", name="Log out").click()
    expect(page.get_by_label("Username")).to_be_visible()
    assert kept(page) == "{}"
