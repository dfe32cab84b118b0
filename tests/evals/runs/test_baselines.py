from types import SimpleNamespace

import pytest

from evals.gate.services import promote
from evals.runs.scheduled import perform_scheduled_run
from tests.evals.gate.steps import PRODUCTION, deployed, execute, saved
from tests.evals.gate.test_leniency import waiver
from tests.support.agent_server import AgentServer
from tests.support.api import Api
from tests.support.commands import assay
from tests.support.scripts import http_agent, run_shop
from workspaces.accounts.access import LOCAL


def case(question, **fields):
    return {"question": question, "sql": "SELECT 1", **fields}


A, B, C = (case(f"{key}?", key=key) for key in "abc")


@pytest.fixture
def wrong():
    """The questions that the agent gets wrong at the moment."""
    return set()


@pytest.fixture
def push(push_shop, wrong):
    server = AgentServer(lambda body: {"sql": f"SELECT {1 + (body['question'] in wrong)}"})
    with server.at_usual_port() as agent:
        yield lambda *cases, **keys: push_shop(
            agent=http_agent(agent), cases=list(cases or (A, B, C)), gate="no_regressions", **keys
        )


def scheduled(shop):
    [run] = perform_scheduled_run(SimpleNamespace(job=SimpleNamespace(workspace=shop)))["runs"]
    return execute(shop.runs.get(pk=run))


def blocking(*flags):
    ran = run_shop(*(flags or ("--baseline", "live")))
    keys = [r["key"] for r in ran.json["results"] if r["outcome"] != "passed" and not r["excused"]]
    assert ran.status == bool(keys)
    return keys


@pytest.mark.parametrize("kept", [[], [C]])
def test_rewording_cases_does_not_excuse_them(kept, push, wrong, tmp_path):
    promote(saved(push(case("One?"), case("Two?"), *kept)), by=LOCAL)
    wrong |= {"First?", "Second?"}
    shop = push(case("First?"), case("Second?"), *kept)
    flags = ("--baseline", "live", "--commit", "abc", "--markdown", tmp_path / "summary.md")
    assert len(blocking(*flags)) == 2
    assert (tmp_path / "summary.md").read_text().startswith("## Assay: 2 regressions")
    assert assay("check", "shop", "--commit", "abc").status == 1
    assert saved(shop).checks == "failed"


@pytest.mark.parametrize(
    ("cases", "blocked"),
    [
        ([A, B, C, case("New?", key="new")], []),
        ([A, C, case("New?", key="new")], []),  # What is gone had failed.
        ([A | {"key": "renamed"}, B, C, case("New?", key="new")], []),
        ([A, B | {"question": "New?"}, C], []),
        ([B, C, case("New?", key="new")], ["new"]),
        ([B | {"question": "New?"}, C], ["b"]),
    ],
)
def test_a_new_failure_blocks_where_a_pass_is_gone(cases, blocked, push, wrong):
    wrong |= {"b?", "New?"}
    push()
    baseline = run_shop().json["id"]
    push(*cases)
    assert blocking("--baseline", baseline) == blocked


def test_a_passing_question_is_not_excused_under_a_failing_key(push, wrong):
    wrong.add("b?")
    push()
    baseline = run_shop().json["id"]
    wrong.add("a?")
    push(A | {"key": "b"}, C)
    assert blocking("--baseline", baseline) == ["b"]


@pytest.mark.parametrize("keys", [{}, {"environments": PRODUCTION}])
def test_a_scheduled_failure_blocks_until_it_passes_or_is_waived(keys, push, wrong):
    shop = push(**keys)
    deployed(saved(shop))
    wrong.add("b?")
    runs = [scheduled(shop) for _ in range(2)]
    assert [run.outcome for run in runs] == ["failed", "failed"]
    assert blocking() == blocking("--baseline", runs[-1].pk) == ["b"]
    version = saved(shop)
    assert (deployed(version).status if keys else version.checks) == "failed"
    push(waivers={"b": waiver()})
    assert (blocking(), scheduled(shop).outcome) == ([], "passed")
    push(waivers={})
    assert blocking() == ["b"]
    wrong.clear()
    assert blocking() == []


def test_an_accepted_failure_stays_excused_until_it_has_passed(push, wrong):
    wrong.add("b?")
    promote(saved(push(waivers={"b": waiver()})), by=LOCAL)
    shop = push(waivers={})
    assert (scheduled(shop).outcome, blocking()) == ("passed", [])
    wrong.clear()
    scheduled(shop)
    wrong.add("b?")
    assert ([scheduled(shop).outcome for _ in range(2)], blocking()) == (["failed"] * 2, ["b"])


def test_an_expired_mark_blocks_though_the_failure_is_live(push, wrong):
    wrong.add("b?")
    promote(saved(push(waivers={"b": waiver()})), by=LOCAL)
    shop = push(waivers={"b": waiver(days=-1)})
    assert (blocking(), saved(shop).checks) == (["b"], "failed")


def test_an_emergencys_failure_keeps_blocking(push, wrong, cast):
    assay("organization", "default", "--allow-emergency", "--admin", "ed")
    wrong.add("a?")
    promote(saved(push(waivers={"a": waiver()})), by=LOCAL)
    wrong.add("b?")
    shop = push(waivers={})
    asked = Api(cast.olga)("POST", "emergencies/", {"version": saved(shop).number, "reason": "So."})
    decided = Api(cast.ed)("POST", f"emergencies/{asked['id']}/", {"approve": True})
    assert decided["status"] == "deployed"
    assert (blocking(), saved(shop).checks) == (["b"], "failed")
    assert (scheduled(shop).outcome, blocking()) == ("failed", ["b"])


def test_no_baseline_excuses_a_commit_for_breaking_what_is_live(push, wrong):
    promote(saved(push()), by=LOCAL)
    wrong.add("b?")
    assert blocking("--baseline", run_shop().json["id"], "--commit", "abc") == ["b"]


def test_a_regression_is_not_its_own_baseline(push, wrong):
    push()
    first = run_shop().json["id"]
    wrong.add("b?")
    assert blocking("--baseline", run_shop("--baseline", first).json["id"]) == ["b"]
