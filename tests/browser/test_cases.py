from threading import Event

from playwright.sync_api import expect

from tests.support.model_server import ModelServer, ToolCall, prompt_of
from tests.support.scripts import on_model
from tests.support.shop import REGIONS, REVENUE, WRONG_REVENUE, recorded, write_workspace_file

BY_STATUS = "SELECT status, COUNT(*) AS n FROM orders GROUP BY 1"


def type_sql(page, sql):
    page.locator(".ace_editor").click()
    page.keyboard.press("Control+A")
    page.keyboard.insert_text(sql)


def test_write_a_case_run_it_and_read_the_failure(install, visit, tmp_path):
    file = write_workspace_file(tmp_path, agent=recorded(WRONG_REVENUE), cases=[], **REGIONS)
    assert install.run("push", file).status == 0
    page = visit()
    page.goto("w/shop/cases/")
    page.get_by_role("link", name="Add test case").click()
    page.get_by_label("Question", exact=True).fill(REVENUE["question"])
    type_sql(page, "SELECT SUM(amount) FROM orders")
    page.get_by_role("button", name="Save to draft").click()
    expect(page.get_by_role("alert")).to_contain_text("no such column: amount")
    expect(page.locator(".ace_editor")).to_contain_text("SUM(amount)")

    type_sql(page, REVENUE["sql"])
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("cell", name="440.5")).to_be_visible()
    page.get_by_label("Preview as").select_option("nora")
    expect(page.get_by_role("cell", name="40.5", exact=True)).to_be_visible()
    page.get_by_role("button", name="Save to draft").click()
    expect(page.get_by_role("heading", name=REVENUE["question"])).to_be_visible()

    page.get_by_role("link", name="Test cases").click()
    expect(page.get_by_role("button", name="Run all")).to_be_visible()
    page.get_by_label("Select all on this page").check()
    page.get_by_role("button", name="Run 1 selected").click()
    page.get_by_role("link", name="Failed", exact=True).click()
    expect(page.get_by_text("510.5 instead of 440.5").first).to_be_visible()

    (tmp_path / "more.csv").write_text("question,sql\nWhat is one?,SELECT 1\n")
    page.goto("w/shop/cases/import/")
    page.get_by_label("File", exact=True).set_input_files(tmp_path / "more.csv")
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_text("Imported more.csv: 1 added")).to_be_visible()

    page.goto("w/shop/coverage/dbt/")
    page.get_by_label("Earlier manifest").set_input_files(file)
    expect(page.get_by_label("Changed models")).to_have_value("")  # Not the file's name.


def test_a_follow_up_in_the_playground_becomes_a_case(install, visit, tmp_path):
    step_was_seen = Event()

    def script(body):
        if "And by status?" not in prompt_of(body):
            return "Five.\n```sql\nSELECT COUNT(*) FROM orders\n```"
        if body["messages"][-1]["role"] != "tool":
            chart = {"type": "bar", "x": "status", "y": "n"}
            return [ToolCall("run_sql", {"sql": BY_STATUS}), ToolCall("draw_chart", chart)]
        step_was_seen.wait(60)
        return "Most are paid."

    with ModelServer(script) as model:
        example = {"question": "How many orders?", "sql": "SELECT 5", "example": True}
        keys = {"agent": {"kind": "builtin"}, "cases": [example], **on_model(model)}
        assert install.run("push", write_workspace_file(tmp_path, **keys)).status == 0
        page = visit()
        page.goto("w/shop/playground/")
        page.get_by_role("button", name="How many orders?").click()
        expect(page.get_by_role("cell", name="5")).to_be_visible()
        page.get_by_label("Question").fill("And by status?")
        page.keyboard.press("Enter")
        expect(page.locator("#underway")).to_contain_text("draw_chart")
        step_was_seen.set()
        expect(page.get_by_role("img", name="A bar chart of n by status")).to_be_visible()

    page.get_by_role("link", name="Chat history").click()
    page.get_by_label("Search chats").fill("most paid")
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="How many orders?")).to_have_count(0)
    page.get_by_role("link", name="And by status?").click()
    note = page.get_by_label("Note on the answer", exact=True)
    note.fill("Not saved yet.")
    page.get_by_text("Rate a step").click()
    page.get_by_role("button", name="Thumbs up for run_sql").click()
    expect(page.get_by_text("You saved this")).to_be_visible()
    expect(note).to_have_value("Not saved yet.")
    page.get_by_role("link", name="Save as test case").click()
    page.get_by_role("button", name="Save to draft").click()
    for kept in ("And by status?", "How many orders?", BY_STATUS, "Bar of n by status"):
        expect(page.get_by_role("main")).to_contain_text(kept)
