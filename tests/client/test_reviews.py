import pytest

from assay.client import ApiError, AssayClient
from tests.support.commands import assay
from tests.support.proposals import suggestion
from tests.support.reviews import OVERREACH, RULE, ReviewModel


def test_a_review_and_its_proposals_from_start_to_acceptance(server, push_shop):
    with ReviewModel() as model, AssayClient() as client:
        push_shop(**model.keys)
        reviews, proposals = client.reviews, client.proposals
        model.edit = suggestion(add_to_prompt=OVERREACH, wrong_references={"revenue": "Is it?"})
        assert reviews.change_settings("shop", rounds=1) == reviews.settings("shop")
        assert reviews.set_schedule("shop", "@weekly") == reviews.schedule("shop")
        client.runs.wait("shop", client.runs.start("shop").id)
        report = reviews.wait("shop", reviews.start("shop").id).result
        assert report.problems == reviews.problems("shop")
        assert assay("review", "shop", "--json").json["id"] == reviews.list("shop")[0].id

        [finding] = client.findings.list("shop", status="open")
        assert client.findings.decide("shop", finding.id, is_wrong=False).status == "dismissed"
        first = proposals.get("shop", report.proposals[0].id)
        assert first.trial.counts["broken"] == 1
        proposals.edit("shop", first, {"add_to_prompt": RULE})
        with pytest.raises(ApiError, match="has changed"):
            proposals.accept("shop", first)
        untried = proposals.get("shop", first.id)
        proposals.start_trial("shop", first.id)
        tried = proposals.wait("shop", first.id)
        with pytest.raises(ApiError, match="another trial"):
            proposals.accept("shop", untried)
        assert proposals.accept("shop", tried).recommended

        own = proposals.create("shop", "Be brief", {"add_to_prompt": "Be brief."})
        assert proposals.reject("shop", own.id, "No.").note == "No."
        assert [each.status for each in proposals.list("shop")] == ["rejected", "accepted"]
