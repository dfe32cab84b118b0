from evals.gate.versions import save_version
from workspaces.drafts.services import read_draft


def test_the_prompt_is_saved_and_stays_text(shop, ed):
    ed.submit(ed.get("prompt/"), prompt="Use <b>net</b>\r\nrevenue.\r\n")
    assert read_draft(shop).prompt == "Use <b>net</b>\nrevenue.\n"
    page = ed.get("prompt/")
    assert "&lt;b&gt;net" in page.text
    ed.submit(page, prompt=" \r\n")
    assert "prompt" not in read_draft(shop).items


def test_a_second_editor_sees_the_first_edit_before_replacing_it(shop, ed, olga):
    mine = ed.get("prompt/")
    olga.submit(olga.get("prompt/"), prompt="Hers")
    refused = ed.submit(mine, prompt="His")
    assert "olga changed" in refused.text
    assert "-Hers" in refused.text
    assert read_draft(shop).prompt == "Hers"
    ed.submit(refused)
    assert read_draft(shop).prompt == "His"


def test_a_saved_version_is_shown_and_cannot_be_edited(shop, cast, ed):
    ed.submit(ed.get("prompt/"), prompt="Frozen")
    save_version(shop, by=cast.ed)
    ed.submit(ed.get("prompt/"), prompt="Later")
    page = ed.get("prompt/?v=1")
    assert "Frozen" in page.text
    assert "Save to draft" not in page.text
    assert ed.submit(page, prompt="Sneaked").status_code == 403


def test_a_skill_is_added_renamed_and_removed(shop, ed):
    ed.submit(ed.get("skill/"), name="a/b?", text="Net of refunds.")
    assert "skill/?name=a%2Fb%3F" in ed.get("skills/?q=REFUNDS").text
    ed.submit(ed.get("skill/?name=a/b%3F"), name="revenue")
    assert read_draft(shop).skills == {"revenue": "Net of refunds."}
    ed.submit(ed.get("skill/?name=revenue"), action="remove", text="")
    assert read_draft(shop).skills == {}
    assert ed.get("skill/?name=revenue").status_code == 404


def test_a_taken_name_loses_neither_skill(shop, ed):
    ed.submit(ed.get("skill/"), name="revenue", text="First")
    refused = ed.submit(ed.get("skill/"), name="revenue", text="Second")
    assert "already a skill" in refused.text
    assert "Second" in refused.text
    assert read_draft(shop).skills == {"revenue": "First"}
