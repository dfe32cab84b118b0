"""The Run history tab: its Runs view and its Cases view."""

from typing import Any

from assay.screens.base import PAGE_SIZE, WorkspaceScreen
from assay.screens.runs.parameters import number_in, outcome_in, search_in
from assay.screens.runs.summary import Summary
from evals.models.runs import OUTCOMES
from evals.runs.browsing import list_runs, read_results, result_history, result_ids
from evals.runs.ending import find_run
from evals.runs.workers import any_worker_is_alive

CASES_IN_AN_EXPANDED_RUN = 25


class Runs(WorkspaceScreen):
    title = "Tests"
    nav = "runs"
    template = "screens/runs/runs.html"

    def page(self) -> dict[str, Any]:
        page = self.paginate(list_runs(self.workspace, self.version))
        return {
            "page": page,
            "summaries": [Summary(run) for run in page],
            "against": number_in(self.request.GET, "against"),
            "has_no_worker": not any_worker_is_alive() and any(run.is_running for run in page),
        }


class RunRow(WorkspaceScreen):
    """A running run's row asks for itself again."""

    nav = "runs"
    template = fragment = "screens/runs/parts/run_row.html"

    def page(self) -> dict[str, Any]:
        run = find_run(self.workspace, self.kwargs["run"])
        return {
            "run": run,
            "summary": Summary(run),
            "against": number_in(self.request.GET, "against"),
        }


class RunCases(WorkspaceScreen):
    """What a run's row expands to."""

    nav = "runs"
    template = fragment = "screens/runs/parts/expansion.html"

    def page(self) -> dict[str, Any]:
        run = find_run(self.workspace, self.kwargs["run"])
        ids = list(result_ids(run)[:CASES_IN_AN_EXPANDED_RUN])
        return {"run": run, "results": read_results(ids)}


class Results(WorkspaceScreen):
    title = "Tests"
    nav = "runs"
    template = "screens/runs/results.html"

    def page(self) -> dict[str, Any]:
        asked = self.request.GET
        outcome, search = outcome_in(asked), search_in(asked)
        stretch = result_history(
            self.workspace,
            size=PAGE_SIZE,
            version=self.version,
            outcome=outcome,
            search=search,
            older_than=number_in(asked, "older_than"),
            newer_than=number_in(asked, "newer_than"),
        )
        return {"stretch": stretch, "outcome": outcome, "search": search, "outcomes": OUTCOMES}
