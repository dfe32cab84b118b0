"""What is known of why cases fail."""

import time
from collections.abc import Sequence

from assay.cases import Case
from assay.errors import NotFound
from assay.sql.compare import Reference
from assay.sql.explain import explain
from assay.verdicts import Outcome
from evals.blame.blaming import latest_blame
from evals.models import Result
from feedback.builder.desk import Desk
from feedback.proposals.brief import Hint
from workspaces.settings.end_users import find_profile

HINTED_CASES = 20  # More than the proposer is shown, with those that are held out.
EXPLAINING_SECONDS = 30


def hints_for(desk: Desk, results: Sequence[Result]) -> dict[str, Hint]:
    by_case = {result.case_key: result for result in results}
    deadline, hints = time.monotonic() + EXPLAINING_SECONDS, {}
    for key, result in list(by_case.items())[:HINTED_CASES]:
        blamed = latest_blame(desk.workspace, key)
        hints[key] = Hint(
            explanation=_explanation(desk, result) if time.monotonic() < deadline else "",
            blame=blamed.finding.causes if blamed else (),
        )
    return hints


def _explanation(desk: Desk, result: Result) -> str:
    case = Case(**result.case.content)
    if not (result.outcome == Outcome.FAILED and case.sql and result.answer_sql):
        return ""
    try:
        user = find_profile(desk.workspace, result.end_user) if result.end_user else None
    except NotFound:
        return ""
    reference = Reference(
        sql=case.sql,
        alternatives=case.alternatives,
        ordered=case.order is not False,
        expects_empty=case.expects_empty,
    )
    stopped = desk.work.cancel.is_set
    found = explain(desk.rig.reader(user), reference, result.answer_sql, is_cancelled=stopped)
    return found.sentence if found.changes else ""
