from tests.support.commands import assay
from tests.support.shop import ORDERS, WRONG_REVENUE, recorded, write_workspace_file


def test_a_pushed_workspace_runs(shop):
    ran = assay("run", "shop", "--json")
    assert (ran.status, ran.json["counts"]["passed"]) == (0, 2)


def test_a_wrong_answer_fails_the_command_on_either_database(any_install, tmp_path):
    file = write_workspace_file(tmp_path, agent=recorded(ORDERS, WRONG_REVENUE))
    ran = any_install.run("run", file, "--json")
    assert ran.status == 1
    assert [result["reason"] for result in ran.json["results"]] == ["match", "different_values"]
