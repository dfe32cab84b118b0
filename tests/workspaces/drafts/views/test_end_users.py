import pytest

from assay.core.errors import InvalidInput
from tests.support.shop import REGIONS
from workspaces.settings.end_user_edits import TypedAttribute, attributes_from, typed_attributes
from workspaces.settings.end_users import read_tenants, read_users


def rows(*attributes):
    return dict(zip(["attribute", "kind", "value"], zip(*attributes, strict=True), strict=True))


def test_a_tenant_and_its_end_user_are_added_and_removed(shop, olga):
    olga.submit(olga.get("tenant/"), rows(("items", "number_list", "1\r\n2")), name="acme")
    typed = rows(("code", "text", "007"), ("id", "number", "9007199254740993"), ("", "text", ""))
    olga.submit(olga.get("end-user/"), typed, name="ann", tenant="acme")
    assert read_tenants(shop) == {"acme": {"items": [1, 2]}}
    assert read_users(shop) == {"ann": {"tenant": "acme", "code": "007", "id": 9007199254740993}}
    assert "items: [1, 2]" in olga.get("tenants/").text
    assert "still has end users" in olga.post("tenant/?name=acme", action="remove").text
    olga.post("end-user/?name=ann", action="remove")
    olga.post("tenant/?name=acme", action="remove")
    assert (read_users(shop), read_tenants(shop)) == ({}, {})


def test_a_bad_value_loses_nothing_typed(shop, olga):
    refused = olga.submit(olga.get("end-user/"), rows(("code", "number", "007")), name="ann")
    assert "make it text" in refused.text
    assert refused.context["rows"] == [TypedAttribute("code", "number", "007")]
    assert read_users(shop) == {}


def test_an_end_user_is_never_overwritten_unseen(push_shop, olga):
    shop = push_shop(**REGIONS)
    assert "is taken" in olga.submit(olga.get("end-user/"), name="nora").text
    stale = olga.get("end-user/?name=nora")
    olga.submit(stale, rows(("region", "text", "east")))
    refused = olga.submit(stale, rows(("region", "text", "west")))
    assert "region: east" in refused.text
    olga.submit(refused, rows(("region", "text", "west")))
    assert read_users(shop)["nora"] == {"region": "west"}


def test_the_lists_take_the_same_queries_for_1_and_50(push_shop, olga):
    def counts(size):
        tenants = {f"t{n}": {} for n in range(size)}
        push_shop(tenants=tenants, users={f"u{name}": {"tenant": name} for name in tenants})
        return olga.queries("end-users/"), olga.queries("tenants/")

    assert counts(1) == counts(50)


def test_untouched_attributes_keep_their_exact_values():
    stored = {"mixed": [1, "a"], "padded": " x ", "blank": "", "flag": True, "rate": 0.1}
    assert attributes_from(typed_attributes(stored), stored) == stored


@pytest.mark.parametrize("text", ["", "007", "1,5", "nan", "1e999", "0.12345678901234567890"])
def test_a_number_that_would_not_stay_as_typed_is_refused(text):
    with pytest.raises(InvalidInput):
        TypedAttribute("n", "number", text).value()
