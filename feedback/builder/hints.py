"""What is already known of why cases fail."""

from collections.abc import Sequence

from evals.blame.blaming import latest_blame
from evals.models import Result
from feedback.builder.desk import Desk
from feedback.proposals.brief import Hint

HINTED_CASES = 20  # More than the proposer is shown, with those that are held out.


def hints_for(desk: Desk, results: Sequence[Result]) -> dict[str, Hint]:
    by_case = {result.case_key: result for result in results}
    return {key: _hint(desk, by_case[key]) for key in list(by_case)[:HINTED_CASES]}


def _hint(desk: Desk, result: Result) -> Hint:
    blamed = latest_blame(desk.workspace, result.case_key)
    return Hint(blame=blamed.finding.causes if blamed else ())
