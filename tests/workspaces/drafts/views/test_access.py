from tests.support.shop import REGIONS
from tests.workspaces.drafts.views.browsing import Person

OPEN = [
    "prompt/",
    "skills/",
    "catalog/",
    "catalog/table/?name=orders",
    "row-security/",
    "end-users/",
    "tenants/",
]
FOR_EDITORS = ["catalog/console/", "row-security/rule/"]
FOR_ADMINS = ["end-user/", "tenant/"]


def test_each_role_is_offered_and_allowed_only_its_own(push_shop, cast, ed):
    push_shop(**REGIONS)
    vera, sam = Person(cast.vera), Person(cast.sam)
    for path in OPEN:
        page = vera.get(path)
        assert page.status_code == 200
        main = page.text.partition("<main")[2]
        assert not any(words in main for words in ("Save to", "Add ", "hx-post", 'name="action"'))
    for path in [*OPEN, *FOR_EDITORS, *FOR_ADMINS]:
        assert (vera.post(path).status_code, sam.get(path).status_code) == (403, 404)
    assert {vera.get(path).status_code for path in FOR_EDITORS} == {403}
    assert {ed.post(path, name="x").status_code for path in FOR_ADMINS} == {403}
