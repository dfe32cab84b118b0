from datetime import timedelta

from django.utils import timezone

from evals.models import StoredProbe
from tests.evals.insights.scenes import LARGE, LUCKY, LUCKY_LARGE, MIXED, by_key, probing
from tests.support.agent_server import AgentServer
from tests.support.api import Api, do_queued_task, do_queued_work
from tests.support.commands import assay
from tests.support.scripts import http_agent, run_shop
from tests.support.shop import REGIONS, make_shop, recorded

MARKING = probing("mark")


def test_a_counterexample_marks_a_pass_and_failures_share_a_cause(push_shop):
    push_shop(**MIXED, **MARKING)
    run = run_shop("--probe").json
    large, orders, revenue, _ = run["results"]
    assert (large["outcome"], large["marks"]) == ("passed", ["right_by_luck"])
    assert [row["total"] for row in large["counterexample"]["tables"]["orders"]] == [100]
    assert (orders["probe"]["outcome"], orders["counterexample"]) == ("none_found", None)
    sentence = "The answer lacks `status = 'paid'`; with it, the results match."
    assert revenue["explanation"]["sentence"] == sentence
    [cause] = run["causes"]
    assert [each["key"] for each in cause["results"]] == ["revenue", "paid"]
    shown = assay("run", "shop", "--resume", run["id"]).out
    for words in (sentence, "the reference gives 1 and the answer gives 0", "2 failures: Missing"):
        assert words in shown


def test_the_command_waits_for_probes_only_when_asked(push_shop, searches):
    push_shop(**LUCKY, **MARKING)
    run = run_shop().json
    assert (searches, run["insights"]["to_probe"]) == ([], 1)
    later = run_shop("--resume", run["id"], "--probe")
    assert (later.status, later.json["insights"]["finds"]) == (0, 1)


def test_a_worker_stores_the_verdicts_and_opens_the_gate_before_it_probes(
    cast, push_shop, searches
):
    push_shop(**LUCKY, **MARKING)
    ed = Api(cast.ed)
    address = f"runs/{ed('POST', 'versions/', {})['run']}/"
    do_queued_task()
    run = ed("GET", address)
    assert (run["status"], run["insights"]["activity"], searches) == ("finished", "probing", [])
    assert assay("promote", "shop", 1).status == 0
    do_queued_work()
    run = ed("GET", address)
    assert (run["insights"]["activity"], run["insights"]["finds"]) == (None, 1)
    assert run["counts"]["passed"] == 1


def test_with_probing_off_a_worker_only_explains_until_it_is_asked(cast, push_shop, searches):
    push_shop(**MIXED, **probing("off"))
    ed = Api(cast.ed)
    address = f"runs/{ed('POST', 'runs/', {})['id']}/"
    do_queued_work()
    assert (len(ed("GET", address)["causes"]), searches) == (1, [])
    assert Api(cast.vera).refusal("POST", f"{address}insights/")[0] == 403
    ed("POST", f"{address}insights/")
    do_queued_work()
    assert by_key(ed("GET", address))["large"]["counterexample"]


def test_a_probe_is_reused_until_the_schema_changes_or_a_week_passes(push_shop, searches, tmp_path):
    def searches_after_a_run():
        assert run_shop("--probe").json["insights"]["finds"] == 1
        return len(searches)

    push_shop(**LUCKY, **MARKING)
    assert [searches_after_a_run(), searches_after_a_run()] == [1, 1]
    make_shop(tmp_path / "shop.sqlite", "ALTER TABLE orders ADD COLUMN note TEXT")
    assert searches_after_a_run() == 2
    StoredProbe.objects.update(made_at=timezone.now() - timedelta(days=8))
    assert searches_after_a_run() == 3


def test_no_counterexample_passes_from_one_end_user_to_another(push_shop):
    reference, answer = (
        {**each, "sql": each["sql"].replace("COUNT(*)", "COUNT(*), MAX(region)")}
        for each in (LARGE, LUCKY_LARGE)
    )
    push_shop(cases=[reference], agent=recorded(answer), **REGIONS, **MARKING)
    for user, own, other in [("nora", "north", "south"), ("sol", "south", "north")]:
        [result] = run_shop("--probe", "--as", user).json["results"]
        assert result["counterexample"]["tables"]["orders"][0]["region"] == own
        assert other not in str(result)


def test_one_lucky_attempt_marks_the_result(push_shop):
    with AgentServer([{"sql": LARGE["sql"]}, {"sql": LUCKY_LARGE["sql"]}]) as agent:
        push_shop(cases=[LARGE], agent=http_agent(agent), **MARKING)
        [result] = run_shop("--probe", "--attempts", 2).json["results"]
    assert result["counterexample"]
    assert (result["marks"], result["answer_sql"]) == (["right_by_luck"], LUCKY_LARGE["sql"])


def test_a_lost_warehouse_leaves_the_verdicts_and_says_what_is_left(cast, push_shop, tmp_path):
    push_shop(**LUCKY, **MARKING)
    ed = Api(cast.ed)
    address = f"runs/{ed('POST', 'runs/', {})['id']}/"
    do_queued_task()
    (tmp_path / "shop.sqlite").unlink()
    do_queued_work()
    run = ed("GET", address)
    assert (run["counts"]["passed"], run["insights"]["to_probe"]) == (1, 1)
    assert run["insights"]["problem"]
