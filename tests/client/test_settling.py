from tests.evals.settlement.scenes import DUPLICATES
from tests.support.commands import assay


def test_settle_through_the_client_and_then_by_command(push_shop, client):
    push_shop(**DUPLICATES.keys)
    run = client.runs.wait("shop", client.runs.start("shop").id)
    [group] = client.runs.open_results("shop", run.id)
    [result] = group.results
    choices = client.runs.choices("shop", result)
    rejected = client.runs.settle("shop", result, accept=False, seen=choices.seen)
    assert (rejected.lines, rejected.run.outcome) == (choices.reject.lines, "failed")

    ran = assay("settle", "shop", result, "--accept")
    assert (ran.status, "ASSAY_URL" in ran.err) == (0, False)
    assert "allow: [duplicates]" in ran.out
    assert client.runs.result("shop", result).detail.endswith("Accepted by olga.")
