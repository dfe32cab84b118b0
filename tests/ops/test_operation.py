import json
import signal

import requests
from django.db import connection
from prometheus_client.parser import text_string_to_metric_families

from tests.support.agent_server import AgentServer, Fault, Hang
from tests.support.api import Api
from tests.support.commands import wait_until
from tests.support.scripts import http_agent, numbered_cases, right_answer, run_shop
from tests.support.shop import write_workspace_file


def test_behind_a_tls_proxy_with_json_logs_and_sigterm_hands_work_back(install, tmp_path):
    install.variables |= {"ASSAY_PUBLIC_URL": "https://assay.example", "ASSAY_LOG_FORMAT": "json"}
    assert install.run("check", "--deploy", "--fail-level", "WARNING").status == 0
    install.run("organization", "default", "--admin", "olga")
    token = install.run("token", "olga").out.strip()
    proxied = {
        "Host": "assay.example",
        "X-Forwarded-Proto": "https",
        "Authorization": f"Bearer {token}",
    }
    with AgentServer(lambda body: Hang if body["question"] == "1" else right_answer(body)) as agent:
        keys = {"cases": numbered_cases(3), "agent": http_agent(agent), "concurrency": 1}
        install.run("push", write_workspace_file(tmp_path, **keys))
        server, url = install.serve()
        assert url.startswith("http://127.0.0.1:")
        origin = url.removesuffix("/admin/")
        assert (
            requests.get(f"{origin}/healthz", headers={"Host": "10.0.0.7"}).json()["status"] == "ok"
        )
        assert requests.get(url, allow_redirects=False).headers["Location"].startswith("https://")
        assert (
            requests.post(f"{origin}/api/v1/workspaces/shop/runs/", headers=proxied).status_code
            == 202
        )
        wait_until(lambda: len(agent.requests) == 2)
        server.send_signal(signal.SIGTERM)
        ended = install.finish(server)
        agent.script = right_answer
        install.start("worker", quiet=True)
        wait_until(lambda: len(agent.requests) == 4, seconds=14)  # Sooner than a lease runs out.
    assert ended.status == 0
    assert [body["question"] for body in agent.requests] == ["0", "1", "1", "2"]
    lines = [json.loads(line) for line in ended.err.splitlines()]
    assert {"message": "request", "status": 202}.items() <= lines[-1].items()
    assert token not in ended.err


def test_health_says_when_the_database_is_gone(client, db):
    def gone(*_):
        raise connection.Database.OperationalError

    with connection.execute_wrapper(lambda *_: connection.wrap_database_errors(gone)()):
        assert client.get("/healthz").status_code == 503


def test_metrics_cover_the_workspaces_that_a_token_sees(push_shop, cast, client):
    def read(user):
        page = client.get("/metrics", headers={"Authorization": f"Bearer {Api(user).secret}"})
        families = text_string_to_metric_families(page.text)
        return {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}

    with AgentServer([{"sql": "SELECT 0", "usage": {"cost_usd": 0.25}}, Fault(400)]) as agent:
        push_shop(cases=numbered_cases(2), agent=http_agent(agent), concurrency=1)
        run_shop()
    Api(cast.ed)("POST", "runs/")
    metrics = read(cast.vera)
    assert metrics["assay_cost_usd_total", "test", "shop"] == 0.25
    assert metrics["assay_model_errors_total", "agent", "shop"] == 1
    assert (metrics["assay_queue_depth",], metrics["assay_pending_results",]) == (1, 2)
    assert metrics["assay_oldest_run_age_seconds",] > 0
    assert not any("shop" in key for key in read(cast.sam))
    assert client.get("/metrics").status_code == 401
