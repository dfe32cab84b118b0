from threading import Event

from playwright.sync_api import expect

from tests.support.building import BY_REGION, FIX, RULE, building
from tests.support.model_server import ToolCall
from tests.support.proposing import suggestion
from tests.support.shop import write_workspace_file

QUESTION = "How many orders has each region?"


def test_the_builder_adds_a_case_and_fixes_the_context(install, visit, tmp_path):
    step_was_seen = Event()
    with building() as model:
        model.replies = [
            ToolCall("look_up_tables", {"search": "orders"}),
            lambda _: (
                step_was_seen.wait(60)
                and ToolCall("add_case", {"question": QUESTION, "sql": BY_REGION})
            ),
            "It is ready for you.",
        ]
        model.edits = [suggestion(title="Define revenue", add_to_prompt=RULE)]
        assert install.run("run", write_workspace_file(tmp_path, **model.keys)).status == 1
        assert install.run("push", tmp_path / "shop.yaml").status == 0
        page = visit()
        page.goto("w/shop/builder/")
        page.get_by_role("button", name="Add a test case for").click()
        page.keyboard.type("orders by region")
        page.keyboard.press("Enter")
        expect(page.locator(".glimpses")).to_contain_text("look_up_tables")
        page.get_by_label("Message", exact=True).fill("Typed meanwhile")
        step_was_seen.set()
        expect(page.get_by_role("cell", name="north")).to_be_visible()
        expect(page.get_by_label("Message", exact=True)).to_have_value("Typed meanwhile")
        page.get_by_role("button", name="Accept into the draft").click()
        expect(page.get_by_role("region", name="Proposal 1")).to_contain_text("Accepted")

        page.get_by_role("button", name=FIX).click()
        fix = page.get_by_role("region", name="Proposal 2")
        for shown in ("Recommended", RULE, "It fixes 1 case and breaks none"):
            expect(fix).to_contain_text(shown)
        fix.get_by_role("button", name="Accept into the draft").click()
        fix.get_by_role("link", name="See the proposal").click()
        expect(page.get_by_role("heading", name="Define revenue")).to_be_visible()
        ran = install.run("run", "shop", "--json")
    assert (ran.status, ran.json["counts"]["passed"]) == (0, 3)
