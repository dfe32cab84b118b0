from threading import Event

from playwright.sync_api import expect

from tests.support.builder import BY_REGION, FIX, RULE, building
from tests.support.model_server import ToolCall
from tests.support.proposals import suggestion
from tests.support.reviews import ReviewModel
from tests.support.shop import ORDERS, WRONG_REVENUE, write_workspace_file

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


def test_try_again_only_tries_and_the_card_shows_the_new_trial(install, visit, tmp_path):
    with ReviewModel() as model:
        file = write_workspace_file(tmp_path, **model.keys)
        assert install.run("push", file).status == 0
        assert install.run("run", "shop").status == 1
        page = visit()
        page.goto("w/shop/builder/")
        page.get_by_label("Message", exact=True).fill("Not sent yet")
        page.get_by_role("button", name=FIX).click()
        card = page.get_by_role("region", name="Proposal 1")
        expect(card).to_contain_text("It fixes 1 case and breaks none")

        write_workspace_file(tmp_path, **model.keys, skills={"tone": "Be brief."})
        assert install.run("push", file).status == 0
        model.agent = lambda context, _: (WRONG_REVENUE if RULE in context else ORDERS)["sql"]
        page.reload()
        card.get_by_role("button", name="Try again").click()
        expect(card).to_contain_text("Trial: It breaks 1 case")
        page.reload()
        expect(card).to_contain_text("Not recommended")
        card.get_by_role("button", name="Accept into the draft").click()
        expect(card).to_contain_text("Accepted")
        page.get_by_role("link", name="New chat").click()
        expect(page.get_by_label("Message", exact=True)).to_have_value("Not sent yet")
