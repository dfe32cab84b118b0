from playwright.sync_api import expect

from tests.evals.settlement.scenes import LUCK, REVIEWING
from tests.evals.settlement.test_views import AGENT, CASES
from tests.support.shop import REVENUE, write_workspace_file


def test_settle_a_run_by_keyboard(install, visit, tmp_path):
    file = write_workspace_file(tmp_path, cases=CASES, agent=AGENT, **REVIEWING)
    assert install.run("push", file).status == 0
    assert install.run("run", "shop").status == 1
    page = visit()

    def press(key, then):
        page.wait_for_load_state()
        page.keyboard.press(key)
        expect(then).to_be_visible()

    page.goto("/admin/w/shop/runs/1/")
    page.get_by_role("link", name="Review", exact=False).and_(page.locator(".button")).click()
    expect(page.get_by_label("If the answer is right")).to_contain_text("allow: [duplicates]")
    press("j", page.get_by_text("2 of 3 to review"))
    press("k", page.get_by_text("1 of 3 to review"))
    page.on("dialog", lambda dialog: dialog.accept())
    press("Shift+A", page.get_by_role("heading", name=LUCK.question))
    press("r", page.get_by_text("Nothing is left to review"))
    expect(page.get_by_role("status").first).to_contain_text("rejected_queries")

    page.get_by_role("link", name="Back to Run 1").click()
    page.get_by_role("link", name=REVENUE["question"]).click()
    page.get_by_role("button", name="Accept this answer").click()
    expect(page.get_by_label("Verdict", exact=True)).to_contain_text("Accepted by admin.")
