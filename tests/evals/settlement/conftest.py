import pytest

from tests.evals.settlement.scenes import only_result
from tests.support.shop import recorded
from workspaces.accounts.access import LOCAL
from workspaces.drafts.context import Kind
from workspaces.drafts.services import edit_draft, read_draft


@pytest.fixture
def next_run(db):
    """Runs the draft's one case, as it has been settled, with the agent giving this answer."""
    from workspaces.models import Workspace

    def next_run(**answer):
        shop = Workspace.objects.get()
        draft = read_draft(shop)
        [name] = (name for name in draft.items if name.startswith(Kind.ANSWER.named("")))
        [given] = recorded({"question": draft.items[name]["question"], **answer})["answers"]
        edit_draft(shop, {name: given}, seen=draft.digests, by=LOCAL)
        return only_result()

    return next_run
