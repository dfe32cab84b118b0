from contextlib import closing, nullcontext

import pytest

from tests.support.commands import Install
from tests.support.scripts import reasons
from tests.support.services import postgres_database
from tests.support.shop import ORDERS, WRONG_REVENUE, recorded, write_workspace_file

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_two_first_commands_at_once_share_a_new_home(database, tmp_path):
    file = write_workspace_file(tmp_path, agent=recorded(ORDERS, WRONG_REVENUE))
    with (
        postgres_database() if database == "postgresql" else nullcontext("") as url,
        closing(Install(tmp_path / "home", DATABASE_URL=url)) as install,
    ):
        processes = [install.start("run", file, "--json") for _ in range(2)]
        both = [install.finish(process) for process in processes]
    assert [(ran.status, reasons(ran)) for ran in both] == [(1, ["match", "different_values"])] * 2
    assert {ran.json["id"] for ran in both} == {1, 2}
    assert (tmp_path / "home" / "secret_key").stat().st_mode & 0o077 == 0


def test_a_misspelt_command_is_bad_usage(tmp_path):
    ran = Install(tmp_path / "home").run("rnu", "--json")
    assert (ran.status, ran.json["error"]["code"], "'run'" in ran.err) == (2, "usage", True)
