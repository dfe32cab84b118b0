import pytest

from assay.core.errors import InvalidInput
from tests.evals.gate.steps import saved
from workspaces.accounts.access import LOCAL
from workspaces.drafts.services import EditConflict, edit_draft, read_draft
from workspaces.models import Item


@pytest.mark.parametrize(
    ("theirs", "mine", "told"),
    [("Ed's.", "Mine.", "ed changed"), ("Ed's.", None, "ed changed"), (None, "Mine.", "removed")],
)
def test_an_edit_never_overwrites_one_that_it_has_not_seen(theirs, mine, told, cast, push_shop):
    shop = push_shop(prompt="First.")
    seen = read_draft(shop).digests
    edit_draft(shop, {"prompt": theirs}, seen=seen, by=cast.ed)
    with pytest.raises(EditConflict, match=told):
        edit_draft(shop, {"skill:tax": "Leave it out.", "prompt": mine}, seen=seen, by=cast.olga)
    assert (read_draft(shop).prompt, read_draft(shop).skills) == (theirs or "", {})


def test_edits_to_different_items_are_both_kept(shop):
    seen = read_draft(shop).digests
    for name in ("tax", "fees"):
        edit_draft(shop, {f"skill:{name}": "Leave it out."}, seen=seen, by=LOCAL)
    assert list(read_draft(shop).skills) == ["tax", "fees"]


def test_versions_share_the_items_that_did_not_change(push_shop):
    saved(push_shop(ci=False), unverified=True)
    stored = Item.objects.count()
    saved(push_shop(prompt="New."), unverified=True)
    assert Item.objects.count() == stored + 1


@pytest.mark.parametrize("items", [{"prompt": "a\0b"}, {f"skill:{'x' * 400}": "Long."}])
def test_what_no_database_could_hold_is_refused(items, shop):
    with pytest.raises(InvalidInput):
        edit_draft(shop, items, seen={}, by=LOCAL)


def test_a_misspelt_hidden_table_is_an_error(push_shop):
    with pytest.raises(InvalidInput, match="Cannot hide 'custmers'"):
        push_shop(hidden_tables=["custmers"])
