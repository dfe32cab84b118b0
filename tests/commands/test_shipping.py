"""What the commands that ship and administer print, and how they exit."""

from tests.evals.gate.steps import WRONG_AGENT, refusal
from tests.support.commands import assay


def test_save_promote_and_status(push_shop):
    shop = push_shop()
    first = assay("save", "shop", "--json", "--note", "Launch")
    assert (first.status, first.json["version"], first.json["checks"]) == (0, 1, "passed")
    assert shop.runs.get(pk=first.json["run"]).trigger_label == "Save v1"
    assert "v1 is live in production" in assay("promote", "shop", "v1").out
    push_shop(agent=WRONG_AGENT)
    second = assay("save", "shop")
    assert second.status == 1
    assert "Saved v2. Checks: failed" in second.out
    status = assay("status", "shop", "--json").json
    assert (status["id"], status["live"]) == (str(shop.uuid), {"production": 1})
    assert [(v["number"], v["checks"]) for v in status["versions"]] == [
        (1, "passed"),
        (2, "failed"),
    ]
    (promotion,) = status["deployments"]
    assert (promotion["run"], promotion["requested_by"]) == (first.json["run"], "(command line)")
    assert "Launch" in assay("status", "shop").out


def test_an_unreachable_warehouse_is_no_verdict_for_a_deployment(push_shop, tmp_path):
    push_shop(environments={"production": {"warehouse": "sqlite:///later.sqlite"}})
    saved = assay("save", "shop", "--json").json
    assert (saved["checks"], saved["run"]) == ("deferred", None)
    ran = assay("deploy", "shop", 1, "production")
    assert ran.status == 3
    assert "assay recheck shop 1 production" in ran.out
    (tmp_path / "shop.sqlite").rename(tmp_path / "later.sqlite")
    assert "v1 is live in production" in assay("recheck", "shop", 1, "production").out


BAD_INPUT = [
    (["save", "nowhere"], "not_found"),
    (["promote", "shop", 10**30], "not_found"),
    (["promote", "shop", "latest"], "usage"),
    (["deploy", "shop", 1, "moon"], "not_found"),
    (["diff", "shop", 1, 2], "not_found"),
    (["rollback", "shop"], "invalid_input"),
    (["organization", "a b/c"], "invalid_input"),
    (["member", "shop", "no spaces", "viewer"], "invalid_input"),
    (["member", "shop", "ed", "owner"], "usage"),
    (["audit_log", "shop", "--limit", 0], "invalid_input"),
]


def test_bad_input_exits_2(push_shop):
    push_shop(ci=False)
    assay("save", "shop", "--unverified")
    for arguments, code in BAD_INPUT:
        assert refusal(*arguments) == (2, code), arguments


def test_diff_and_restore(push_shop):
    push_shop(ci=False, prompt="Be brief.\nBe kind.", skills={"tax": "Leave it out."})
    assay("save", "shop", "--unverified")
    push_shop(prompt="Be brief.\nBe exact.")
    changes = assay("diff", "shop", 1, "--json").json["changes"]
    assert [(c["change"], c["name"]) for c in changes] == [
        ("changed", "prompt"),
        ("removed", "skill:tax"),
    ]
    assert "-Be kind.\n  +Be exact." in assay("diff", "shop", 1).out
    assert "2 changes" in assay("restore", "shop", 1).out
    assert "the same" in assay("diff", "shop", 1).out


def test_an_organization_keeps_what_a_command_leaves_out(db):
    def policy(*flags):
        document = assay("organization", "acme", "--json", *flags).json
        return document["confidential"], document["require_ci"], document["staff"]

    boss = [{"username": "boss", "admin": True}]
    assert policy() == (False, False, [])
    assert policy("--confidential", "--require-ci", "--admin", "boss") == (True, True, boss)
    assert assay("organization", "acme", "--no-confidential", "--remove", "nobody").status == 2
    assert policy("--no-require-ci") == (True, False, boss)


def test_member_says_what_the_role_does_not_settle(shop):
    assert "assay changepassword ed" in assay("member", "shop", "ed", "editor").out
    assay("organization", "default", "--admin", "ed")
    assert "still administer" in assay("member", "shop", "ed", "none").out
    assay("organization", "default", "--service", "ci")
    assert "password" not in assay("member", "shop", "service:ci", "editor").out


def test_the_audit_log_says_who_changed_what_and_nothing_of_others(cast, push_shop):
    push_shop(by=cast.ed, prompt="New.")
    push_shop(by=cast.olga, prompt="New.", ci=False)
    assay("save", "shop", "--unverified")
    assay("promote", "shop", 1)
    assay("organization", "default", "--require-ci")
    assay("organization", "elsewhere", "--confidential")
    entries = assay("audit_log", "shop", "--json", "--limit", 5).json[::-1]
    assert [(entry["actor"], entry["summary"]) for entry in entries] == [
        ("ed", "Draft: added prompt"),
        ("olga", "Settings: switched checks on save off"),
        ("(command line)", "Saved v1, unverified"),
        ("(command line)", "v1 is live in production. It went live unverified."),
        ("(command line)", "Switched require_ci on"),
    ]


def test_a_restore_discards_edits_that_exist_nowhere_else_only_when_forced(push_shop, tmp_path):
    push_shop(ci=False)
    assay("save", "shop", "--unverified")
    (tmp_path / "more.csv").write_text("key,question,sql\nextra,One?,SELECT 1\n")
    for flags, saves in [(["--force"], False), ([], True)]:
        assay("import_cases", "shop", tmp_path / "more.csv")
        refused = assay("restore", "shop", 1)
        assert (refused.status, "holds: case:extra." in refused.err) == (1, True)
        if saves:
            assay("save", "shop", "--unverified")
        assert "removed case:extra" in assay("restore", "shop", 1, *flags).out
