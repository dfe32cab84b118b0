"""The server that ASSAY_URL names, as a command uses it."""

import time
from contextlib import suppress
from math import inf
from typing import TYPE_CHECKING, Any

from assay.cli.output import say, warn
from assay.cli.progress import RunCounts, on_interrupt, showing_progress
from assay.core import limits
from assay.core.errors import AssayError
from assay.core.formatting import counted

if TYPE_CHECKING:
    from assay.client import RunProgress

POLL_SECONDS = 0.25


class Server:
    """Its documents are the server's own JSON, which is what a local command makes."""

    def __init__(self, workspace: str = "") -> None:
        # Late, since most commands act here and the client is slow to import.
        from assay.client import AssayClient, exchange

        self.client, self._route = AssayClient(), exchange.route
        self.workspace = workspace

    def get(self, *parts: object, **query: Any) -> Any:
        return self.client.request("GET", self._route(self.workspace, *parts), **query)

    def post(self, *parts: object, **body: Any) -> Any:
        return self.client.request("POST", self._route(self.workspace, *parts), body)

    def list(self, *parts: object) -> list[Any]:
        page = self.get(*parts)
        found = list(page["results"])
        while page["next"]:
            page = self.get(*parts, cursor=page["next"])
            found += page["results"]
        return found

    def follow(self, run_id: int, *, probe: bool = False) -> Any:
        """Waits for a run as a local command would execute it: Ctrl-C stops it."""
        from assay.client import RunProgress

        first = RunProgress(**self.get("runs", run_id, "summary"))
        if first.status == "running":
            say(f"Run {run_id}: {counted(first.counts.pending, 'case')} to go.", stderr=True)
        if first.status == "running" and not first.has_worker:
            warn("No worker is alive on the server. The run waits for one.")
        interrupts: list[None] = []
        with (
            showing_progress(_counts(first)) as show,
            on_interrupt(lambda: interrupts.append(None)),
        ):

            def on_progress(run: RunProgress) -> None:
                show(_counts(run))
                if interrupts:
                    self.post("runs", run_id, "stop")

            ended = self.client.runs.wait(self.workspace, run_id, on_progress=on_progress)
        if ended.status == "finished" and ended.insights:
            self._await_insights(run_id, dict(ended.insights), probe=probe)
        return self.get("runs", run_id)

    def _await_insights(self, run_id: int, insights: Any, *, probe: bool) -> None:
        """Ctrl-C only ends the wait. The worker goes on."""
        awaited = ["explaining", "probing"] if probe else ["explaining"]
        deadline = time.monotonic() + (inf if probe else limits.TERMINAL_EXPLANATION_SECONDS)
        with suppress(KeyboardInterrupt):
            if probe and (insights["to_probe"] or insights["to_explain"]):
                say(f"Probing {counted(insights['to_probe'], 'passing answer')}.", stderr=True)
                insights = self._request_insights(run_id) or insights
            while insights["activity"] in awaited and time.monotonic() < deadline:
                time.sleep(POLL_SECONDS)
                insights = self.get("runs", run_id, "insights")
        if insights["problem"]:
            warn(f"The verdicts stand, but not all were explained or probed. {insights['problem']}")

    def _request_insights(self, run_id: int) -> Any:
        if not self.get("runs", run_id, "summary")["has_worker"]:
            warn("No worker is alive on the server. The probes wait for one.")
        try:
            return self.post("runs", run_id, "insights")
        except AssayError as refusal:
            warn(f"The verdicts stand, but not all were probed. {refusal.message}")
            return None

    def finish_checks(self, version: Any) -> dict[str, Any]:
        tests = self.follow(version["run"]) if version["run"] else None
        ended = self.get("versions", version["number"])
        facts = {name: ended[name] for name in ("checks", "run", "cautions")}
        return {"version": ended["number"], **facts, "tests": tests}

    def finish_deployment(self, deployment: Any) -> dict[str, Any]:
        tests = self.follow(deployment["run"]) if deployment["status"] == "running" else None
        ended = self.get("deployments", deployment["id"])
        return {**ended, "workspace": self.workspace, "tests": tests}

    def deploy(self, path: str, asked: dict[str, Any], *, approve: bool) -> dict[str, Any]:
        from assay.client import ApiError

        try:
            deployment = self.post(path, **asked)
        except ApiError as refusal:
            if refusal.code != "needs_approval" or not approve:
                raise
            deployment = self.post(path, **asked, approved=refusal.changes)
        return self.finish_deployment(deployment)


def _counts(run: "RunProgress") -> RunCounts:
    return RunCounts(run.counts.model_dump(), run.seconds)
