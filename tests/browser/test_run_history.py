from playwright.sync_api import expect

from tests.support.model_server import ModelServer, prompt_of
from tests.support.scripts import on_model, verdict
from tests.support.shop import ORDERS, REVENUE, WRONG_REVENUE, recorded, write_workspace_file


def test_read_failures_dispute_one_and_adopt_a_better_evaluator(install, visit, tmp_path):
    wrong_orders = {**ORDERS, "sql": "SELECT COUNT(*) FROM customers"}
    with ModelServer(lambda body: verdict("Be kind." in prompt_of(body))) as model:
        file = write_workspace_file(
            tmp_path,
            agent=recorded(wrong_orders, WRONG_REVENUE),
            evaluator={"kind": "model", "strict": False},
            **on_model(model),
        )
        assert install.run("run", file).status == 1
        page = visit()
        page.goto("/admin/w/shop/runs/")
        page.get_by_label("Cases of run 1").click()
        page.get_by_role("link", name=ORDERS["question"]).click()
        expect(page.locator(".actual .sql mark")).to_have_text("customers")
        page.wait_for_load_state()
        page.keyboard.press("j")
        expect(page.get_by_role("heading", name=REVENUE["question"])).to_be_visible()

        page.get_by_role("textbox", name="Why").press_sequentially("Just like the books.")
        page.get_by_role("button", name="Wrong: it should pass").click()
        expect(page.get_by_text("Disputed by admin")).to_be_visible()

        page.get_by_role("link", name="Try the evaluator").click()
        page.get_by_label("Grading instructions").fill("Be kind.")
        page.get_by_role("button", name="Show what would be sent").click()
        expect(page.locator("#trial")).to_contain_text("Be kind.")
        page.get_by_role("button", name="Replay against the labels").click()
        expect(page.get_by_text("Now right: 1")).to_be_visible()
        page.get_by_role("button", name="Adopt").click()
        expect(page.get_by_label("Grading instructions")).to_have_value("Be kind.")

        page.get_by_role("button", name="Re-grade").click()
        expect(page.get_by_label("Summary")).to_contain_text("2 of 2 100%")
