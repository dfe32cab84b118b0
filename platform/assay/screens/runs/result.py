"""One result: its verdict, and what was expected beside what the agent gave."""

from functools import cached_property
from typing import Any

from assay.screens.base import WorkspaceScreen
from assay.screens.runs.parameters import number_in
from assay.screens.runs.sides import sides_of
from evals.models import Attempt, Result
from evals.models.runs import PENDING
from evals.runs.browsing import before_regrading, failures_around, find_result
from evals.runs.ledger import deciding_attempt
from workspaces.cases.case import Case
from workspaces.context.context import Kind


class ResultScreen(WorkspaceScreen):
    nav = "runs"
    template = "screens/runs/result.html"

    @cached_property
    def result(self) -> Result:
        return find_result(self.workspace, self.kwargs["result"])

    def page(self) -> dict[str, Any]:
        result = self.result
        case = Case(**result.case.content)
        attempts = list(result.attempts.only("result", "number", "outcome", "reason"))
        attempt = self._shown(attempts)
        return {
            "title": case.question,
            "result": result,
            "run": result.run,
            "case": case,
            "case_url": self._case_url(),
            "attempts": attempts,
            "attempt": attempt,
            # A run that gives up on a case writes why on the result alone.
            "verdict": attempt if attempt and attempt.outcome != PENDING else result,
            "failures": failures_around(result),
            "earlier": before_regrading(result),
            **sides_of(case, attempt),
        }

    def _shown(self, attempts: list[Attempt]) -> Attempt | None:
        if not attempts:
            return None
        number = number_in(self.request.GET, "attempt")
        asked_for = (attempt for attempt in attempts if attempt.number == number)
        shown = next(asked_for, deciding_attempt(attempts))
        return Attempt.objects.select_related("trace").defer("trace__steps").get(pk=shown.pk)

    def _case_url(self) -> str:
        """The case in the draft, where it can be edited; failing that, in the version tested."""
        key, version = self.result.case_key, self.result.run.version
        if self.workspace.draft_items.filter(name=Kind.CASE.named(key)).exists():
            return self.url("case", key, v=None)
        return self.url("case", key, v=version.number) if version else ""
