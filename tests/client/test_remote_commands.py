"""Each command acts once here and once on a server, on twin workspaces."""

import json
import re
import socket

import pytest

from tests.support.api import Api
from tests.support.commands import assay
from tests.support.shop import ORDERS, REGIONS, WRONG_REVENUE, recorded, write_workspace_file

ENVIRONMENTS = {"environments": {"production": {"test_as": "nora"}}}
VARYING = re.compile(
    r'"(id|run|seconds|\w+_by|\w+_at)": ("[^"]*"|[\d.e-]+)|[Rr]un \d+( took \S+ ?\S*)?|near|afar'
)


@pytest.fixture
def twins(server, tmp_path, settings, monkeypatch, django_user_model):
    """Gives what a command printed, once it has printed the same in both places."""
    settings.ASSAY_WAREHOUSE_DIRS = [tmp_path]
    monkeypatch.setenv(
        "ASSAY_TOKEN", Api(django_user_model.objects.create_superuser("root")).secret
    )

    def twins(*arguments, status=0, **keys):
        printed = []
        for name, url in [("near", ""), ("afar", server.url)]:
            monkeypatch.setenv("ASSAY_URL", url)
            file = write_workspace_file(tmp_path, f"{name}.yaml", workspace=name, **keys)
            ran = assay(*(str(each).format(file=file, name=name) for each in arguments))
            assert ran.status == status, ran.out + ran.err
            printed.append(json_in_order(ran) if "--json" in arguments else ran.out)
        assert VARYING.sub("", printed[0]) == VARYING.sub("", printed[1])
        return printed[1]

    return twins


def json_in_order(ran):
    return json.dumps(ran.json, sort_keys=True, indent=1)


def test_push_run_and_pull(twins, tmp_path):
    wrong = {"agent": recorded(ORDERS, WRONG_REVENUE)}
    twins("push", "{file}", "--json")
    assert "different_values" in twins("run", "{file}", status=1, **wrong)
    twins("run", "{name}", "--only", "failed", "--json", "--junit", tmp_path / "{name}.xml")
    assert 'tests="1"' in (tmp_path / "afar.xml").read_text()
    twins("run", "{name}", "--only", "failed", "--json")
    assert "unknown key" in twins("push", "{file}", "--json", status=2, promt="Typo.")
    twins("push", "{file}", "--json", status=2, cases=[{"question": "?", "sql": "SELECT nope"}])
    twins("query", "{name}", "SELECT COUNT(*) FROM orders", "--json")
    twins("query", "{name}", "DELETE FROM orders", "--json", status=1)
    twins("export_cases", "{name}", tmp_path / "{name}.csv")
    twins("import_cases", "{name}", tmp_path / "{name}.csv", "--json")
    twins("pull", "{name}", tmp_path / "{name}.yml")
    near, afar = ((tmp_path / f"{name}.yml").read_text() for name in ("near", "afar"))
    assert near.replace("near", "afar") == afar


def test_a_push_merges(twins, tmp_path):
    twins("push", "{file}")
    (tmp_path / "more.csv").write_text("key,question,sql\nx,One?,SELECT 1\norders,N?,SELECT 5\n")
    twins("import_cases", "{name}", tmp_path / "more.csv")
    assert "Would keep 2 edits" in twins("push", "{file}", "--dry-run", prompt="New.")
    assert "added prompt\nKept 2 edits" in twins("push", "{file}", prompt="New.")
    assert "case:orders" in twins("push", "{file}", "--json", status=1, cases=[])
    printed = twins("push", "{file}", "--overwrite", "case:orders", cases=[])
    assert "removed case:orders" in printed
    assert printed.endswith("added case:x\n")


def test_save_deploy_and_status(twins):
    twins("push", "{file}", **REGIONS)
    twins("save", "{name}", "--unverified", "--json", status=1)
    assert '"checks": "passed"' in twins("save", "{name}", "--json")
    twins("push", "{file}", **REGIONS, **ENVIRONMENTS)
    assert "is live in production" in twins("deploy", "{name}", 1, "production")
    twins("push", "{file}", agent=recorded(ORDERS, WRONG_REVENUE))
    twins("save", "{name}")
    assert "needs_approval" in twins("deploy", "{name}", 2, "production", "--json", status=1)
    twins("deploy", "{name}", 2, "production", "--approve-row-security", "--json", status=1)
    twins("diff", "{name}", 1, 2, "--json")
    assert '"production": 1' in twins("status", "{name}", "--json")
    twins("status", "absent", "--json", status=2)


def test_an_unreachable_server_is_no_verdict_and_a_missing_token_is_bad_input(monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("ASSAY_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setattr("assay.client.exchange.RETRIES", 0)
        assert assay("status", "shop").status == 2
        monkeypatch.setenv("ASSAY_TOKEN", "assay_token")
        ran = assay("run", "shop", "--json")
    assert (ran.status, ran.json["error"]["code"]) == (3, "server_unreachable")
