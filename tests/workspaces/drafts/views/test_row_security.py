import pytest

from evals.row_security import TableCount
from tests.support.shop import REGIONS
from workspaces.drafts.services import read_draft

BY_REGION = "region = {{user.region}}"


@pytest.fixture
def regions(push_shop, cast):
    return push_shop(**REGIONS)


def only_digest(person):
    ((_, digest),) = person.get("row-security/").context["page"]
    return digest


def test_a_rule_is_added_edited_and_removed(shop, ed):
    ed.post("row-security/rule/", table="", filter=BY_REGION)
    assert read_draft(shop).filters == {"*": [BY_REGION]}
    ed.submit(ed.get(f"row-security/rule/?rule={only_digest(ed)}"), table="orders")
    assert read_draft(shop).filters == {"orders": [BY_REGION]}
    ed.post("row-security/", action="remove", rule=only_digest(ed))
    assert read_draft(shop).filters == {}


def test_an_edit_of_a_rule_that_has_changed_is_refused_and_kept(regions, ed, olga):
    path = f"row-security/rule/?rule={only_digest(ed)}"
    olga.post(path, filter="region = 'north'")
    refused = ed.post(path, filter="region = 'his'")
    assert "Someone changed or removed" in refused.text
    assert refused.context["form"]["filter"].value() == "region = 'his'"
    assert read_draft(regions).filters == {"*": ["region = 'north'"]}


def test_an_unsaved_rule_is_checked_and_not_stored(regions, ed):
    path = f"row-security/rule/?rule={only_digest(ed)}"
    check = ed.post(path, action="check", table="orders", filter=BY_REGION).context["check"]
    assert check["problems"] == []
    assert "No rule covers 'customers'" in check["warnings"][0]
    broken = ed.post(path, action="check", filter="region = {{user.area}}")
    assert "does not run for nora, sol" in broken.text
    assert "runs for 2 end users" in ed.post("row-security/", action="check").text
    assert read_draft(regions).filters == {"*": [BY_REGION]}


def test_the_preview_counts_what_an_end_user_sees(regions, ed):
    visible = ed.post("row-security/", action="preview", as_user="sol").context["visible"]
    assert visible.tables == [
        TableCount(label="customers", visible=1, total=3),
        TableCount(label="orders", visible=2, total=5),
    ]


def test_the_agent_can_be_made_to_apply_the_rules(regions, ed):
    ed.submit(ed.get("row-security/"), applied_by="agent")
    assert read_draft(regions).agent_filters_rows
    ed.submit(ed.get("row-security/"), applied_by="assay")
    assert not read_draft(regions).agent_filters_rows
