"""A workspace's first page."""

from typing import Any

from assay.screens.base import WorkspaceScreen
from assay.screens.overview.steps import getting_started
from assay.wording import counted
from evals.models import Run
from evals.overview import DAYS_CHARTED, About, Concern, Spending, read_overview
from feedback.inbox import inbox

ROUTES = {
    About.RUN: "run",
    About.VERSION: "version",
    About.WEBHOOK: "ci_settings",
    About.INBOX: "inbox",
}


class OverviewScreen(WorkspaceScreen):
    title = "Overview"
    nav = "overview"
    template = "screens/overview/overview.html"

    def page(self) -> dict[str, Any]:
        overview = read_overview(self.workspace, by=self.user)
        of_the_inbox = self._of_the_inbox()
        concerns = [*overview.concerns, *of_the_inbox]
        return {
            "overview": overview,
            "latest": next(iter(overview.suite_runs), None),
            "steps": getting_started(self),
            "concerns": [(concern, self._link(concern)) for concern in concerns],
            "has_inbox": bool(of_the_inbox),
            "pass_rates": _pass_rates(overview.suite_runs),
            "costs": _costs(overview.spending),
            "days": DAYS_CHARTED,
        }

    def _of_the_inbox(self) -> list[Concern]:
        waiting = inbox(self.workspace).count()
        words = f"The inbox has {counted(waiting, 'answer')} to look at."
        return [Concern(words, About.INBOX, is_failure=False)] if waiting else []

    def _link(self, concern: Concern) -> str:
        route = ROUTES.get(concern.about)
        return self.url(route, *filter(None, [concern.number])) if route else ""


def _pass_rates(runs: list[Run]) -> dict[str, Any]:
    points = [
        {"x": str(run), "y": 1000 * run.passed // max(run.total, 1) / 10} for run in reversed(runs)
    ]
    series = [{"name": "Passed, %", "points": points}]
    return {"type": "line", "x": "", "y": "Passed, %", "highest": 100, "series": series}


def _costs(spending: Spending) -> dict[str, Any]:
    points = [{"x": f"{day:%b} {day.day}", "y": usd} for day, usd in spending.by_day.items()]
    series = [{"name": "US dollars", "points": points}]
    return {"type": "bar", "x": "", "y": "US dollars", "series": series}
