from tests.evals.blame.scenes import saved_shop
from tests.support.commands import assay
from tests.support.scripts import run_shop
from workspaces.drafts.services import read_draft


def test_the_command_offers_to_revert_and_does(push_shop, agent):
    shop = saved_shop(push_shop, agent, skills=["s01", "s05"])
    offer = assay("blame", "shop", "--since", 1).out.split("`")[1].split()[1:]
    assert assay(*offer, "--case", "revenue").status == 2
    assert assay(*offer).out == "Reverted in the draft: skill:s05.\n"
    assert (list(read_draft(shop).skills), run_shop().status) == (["s01"], 0)
    nothing_found = assay("blame", "shop", "--since", 1, "--json").json["id"]
    assert assay("blame", "shop", "--revert", nothing_found).status == 2
